from collections.abc import Iterator

from mock_computer.audit.rule import AuditRule
from mock_computer.domain.problems import first_few
from mock_computer.findings import Finding
from mock_computer.history.entries import SessionEntry


class UnsavedArtifacts(AuditRule):
    name = "unsaved-artifacts"

    def on_session_end(self, session: SessionEntry) -> Iterator[Finding]:
        # By digest, so a file that is delivered twice counts once.
        unread = [
            artifact.filename
            for artifact in session.artifacts.values()
            if artifact.origin != "upload" and artifact.sha256 not in session.saved_digests
        ]
        if unread:
            names = first_few(unread, 5)
            yield self.finding(
                f"The session ended before the client downloaded these artifacts: {names}. "
                "Artifacts are deleted with their session.",
                "List and download the artifacts before you end a session or stop its Computer.",
                session.name,
            )
