"""What each step does. A step that can't be done raises, and the player ends the turn."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

from mock_computer.domain.artifacts import check_filename
from mock_computer.domain.clock import Timer
from mock_computer.domain.problems import Problem, invalid
from mock_computer.domain.results import Charge, Tokens
from mock_computer.domain.times import format_duration
from mock_computer.runtime import incidents, pictures, uploads
from mock_computer.runtime.disk import CHUNK, Staged
from mock_computer.runtime.sharing import aside_if
from mock_computer.scenario.language.steps import (
    ActivitySpec,
    AskSpec,
    Content,
    DownloadSpec,
    EmitSpec,
    IncidentSpec,
    ScreenshotSpec,
    SpendingSpec,
    Step,
    WaitForSteerSpec,
    WriteSpec,
)
from mock_computer.scenario.language.templates import Template
from mock_computer.scenario.playing import artifact_store, shell

if TYPE_CHECKING:
    from mock_computer.scenario.playing.playback import Playback

NEVER_ON_V2 = frozenset({"reasoning", "command", "step", "screenshot", "usage.finalized"})


async def carry_out(playback: Playback, step: Step) -> None:
    """Any step but those that decide which come next: `if`, `repeat` and `finish`."""
    work, waiter, session = playback.work, playback.waiter, playback.work.session
    value: Any = getattr(step, step.verb)
    match step.verb:
        case "reasoning" | "step" as verb:
            text = playback.render(value)
            work.report(verb, {"text": text})
            playback.note(verb, text)
        case "activity":
            _activity(playback, value)
        case "shell":
            env = {name: playback.render(text) for name, text in value.env.items()}
            shell.check_enabled(playback.machine)
            playback.note("shell", {"run": value.run, "env": env or None})
            ran = await shell.run(playback.machine, work, value.run, env)
            playback.bind(value.bind, ran)
        case "write":
            await _write(playback, value)
        case "store":
            path = _store_path(playback, value.path)
            artifact_store.check(session, path, "read_write")
            async with _staged(playback, value) as (staged, content):
                uploads.keep(playback.machine.disk, session.parent.computer, path, staged)
            playback.activities.report(f"Save {path} to the artifact store", kind="file")
            playback.note("store", {"path": path, "content": content})
        case "read_store":
            path = _store_path(playback, value.path)
            playback.bind(value.bind, artifact_store.read(playback.machine.disk, session, path))
            title = f"Read {path} from the artifact store"
            playback.activities.report(title, kind="file")
            playback.note("activity", {"title": title, "kind": "file"})  # a replay needs no file
        case "visit":
            url = playback.render(value)
            session.browser.navigate(work.redaction().text(url))
            work.report("visit", {"url": url})
            playback.note("visit", url)
        case "screenshot":
            await _screenshot(playback, value)
        case "download":
            await _download(playback, value)
        case "usage":
            _spend(playback, value)
        case "wait":
            await _wait(playback, value)
        case "hold":
            await waiter.for_gate(value, playback.interruption)
        case "ask":
            await _ask(playback, value)
        case "wait_for_steer":
            await _wait_for_steer(playback, value)
        case "live":
            await playback.go_live()
        case "remember":
            memories = playback.render(value)
            work.parent.remember(memories)
            playback.note("remember", memories)
        case "takeover":
            playback.note("takeover", None if value is None else format_duration(value))
            # The idle deadline hands control back even if this turn, or this server, ends first.
            deadline = None if value is None else work.clock.now() + value
            session.control.update(
                "user_click", "human", idle_paused=value is None, idle_deadline=deadline
            )
        case "incident":
            _incident(playback, value)
        case "emit":
            _emit(playback, value)
        case _:
            raise NotImplementedError(step.verb)


def check(playback: Playback, step: Step) -> None:
    """Raises what a literal step is sure to raise when it plays."""
    session = playback.work.session
    if step.shell:
        shell.check_enabled(playback.machine)
    elif step.write:
        playback.machine.workspace(session).check_writable(step.write.path.source)
    elif step.store:
        artifact_store.check(session, step.store.path.source, "read_write")
    elif step.read_store:
        artifact_store.check(session, step.read_store.path.source, "read_only")
    elif step.finish:
        artifact_store.references(session, (path.source for path in step.finish.stored or ()))
    elif step.download:
        check_filename(step.download.filename.source)
    elif step.screenshot and step.screenshot.base64 is not None:
        _own_picture(playback, step.screenshot.base64)


def _store_path(playback: Playback, path: Template) -> str:
    return playback.work.redaction().text(playback.render(path))


def _later(playback: Playback, delay: int, action: Callable[[], object]) -> None:
    """Even once the turn has ended, but not its session."""
    session = playback.work.session
    timer = Timer(session.clock, lambda: session.removed or action())
    timer.set(session.clock.now() + delay)


def _activity(playback: Playback, activity: ActivitySpec) -> None:
    title = playback.render(activity.title)
    name = playback.render(activity.id) if activity.id else None
    facts = playback.render(activity.facts) if activity.facts else None
    kind, state = activity.kind, activity.state
    playback.activities.report(title, kind=kind, state=state, name=name, facts=facts)
    noted = activity.model_dump(include={"kind", "state"}, exclude_defaults=True)
    playback.note("activity", {"title": title, **noted, "id": name, "facts": facts})


def _spend(playback: Playback, spending: SpendingSpec) -> None:
    work, leg = playback.work, playback.work.leg
    charges = tuple(
        Charge(work.redaction().text(playback.render(each.description)), each.amount)
        for each in spending.additional
    )
    cache = spending.cache_read_tokens, spending.cache_write_tokens
    tokens = Tokens(spending.input_tokens, spending.output_tokens, *cache, spending.cost, charges)
    noted = spending.model_dump(exclude={"additional"}, exclude_defaults=True)
    listed = [{key: v for key, v in asdict(each).items() if v is not None} for each in charges]
    playback.note("usage", noted | {"additional": listed or None})
    if spending.after:
        _later(playback, spending.after, lambda: work.settle(tokens, leg))
    else:
        work.spend(tokens)


def _incident(playback: Playback, incident: IncidentSpec) -> None:
    session = playback.work.session
    playback.note("incident", incident.model_dump() if incident.after else incident.kind)
    cause = partial(incidents.cause, incident.kind, session.parent, session)
    if incident.after:
        _later(playback, incident.after, cause)
    else:
        cause()


def _without_secrets(playback: Playback, data: bytes) -> bytes:
    if not any(
        value.encode() in data for value in list(playback.work.session.secrets.names_by_value)
    ):
        return data
    text = playback.work.redaction().text(data.decode(errors="surrogateescape"))
    return text.encode(errors="surrogateescape")


async def _wait(playback: Playback, duration: int) -> None:
    began = playback.work.usage.active_ms
    try:
        await playback.waiter.for_working_time(duration, playback.interruption)
    finally:
        if waited := min(playback.work.usage.active_ms - began, duration):
            playback.note("wait", format_duration(waited))


@asynccontextmanager
async def _staged(playback: Playback, content: Content) -> AsyncIterator[tuple[Staged, bytes]]:
    """The content in a file, and as the transcript may keep it."""
    if content.text is not None:
        data = playback.render(content.text).encode()
    else:
        data = content.base64 or content.file or b""
    large = len(data) > CHUNK
    with playback.machine.disk.staging() as staged:
        await aside_if(large, partial(staged.write, data))
        noted = await aside_if(large, partial(_without_secrets, playback, data))
        playback.waiter.check()
        yield staged, noted


async def _write(playback: Playback, write: WriteSpec) -> None:
    path = playback.render(write.path)
    async with _staged(playback, write) as (staged, content):
        try:
            created = playback.machine.workspace(playback.work.session).write(path, staged)
        except Problem as refusal:
            raise Problem(refusal.slug, f"`{path}` can't be written: {refusal.detail}") from None
    playback.work.report("write", {"path": path}, change="created" if created else "edited")
    playback.note("write", {"path": path, "content": content})


async def _screenshot(playback: Playback, screenshot: ScreenshotSpec) -> None:
    work = playback.work
    if screenshot.file is not None:
        picture = await asyncio.to_thread(_own_picture, playback, screenshot.file, "from")
    elif screenshot.base64 is not None:
        picture = await asyncio.to_thread(_own_picture, playback, screenshot.base64)
    else:
        picture = pictures.of_page(work.session.browser.url, _picture_format(playback))
    playback.waiter.check()
    work.report("screenshot", {}, **picture)
    playback.note("screenshot", {"content": screenshot.file or screenshot.base64})


def _picture_format(playback: Playback) -> pictures.Format:
    return "png" if playback.work.parent.generation == 1 else "webp"


def _own_picture(playback: Playback, data: bytes, key: str = "base64") -> Mapping[str, Any]:
    try:
        return pictures.of_file(data, _picture_format(playback))
    except pictures.BadPictureError as error:
        raise invalid(key, f"gives a file that {error}.") from None


async def _download(playback: Playback, download: DownloadSpec) -> None:
    machine, work = playback.machine, playback.work
    sandbox, owner = work.session.parent, None if download.orphan else work.session
    filename = check_filename(work.redaction().text(playback.render(download.filename)))
    async with _staged(playback, download) as (staged, content):
        land = machine.start_download(sandbox, owner, filename, staged)
    noted = {"filename": filename, "content": content}
    playback.note(
        "download", noted | download.model_dump(include={"after", "orphan"}, exclude_defaults=True)
    )

    def land_late() -> None:
        if sandbox.state in ("running", "paused"):
            land()

    if download.after:
        Timer(work.clock, land_late).set(work.clock.now() + download.after)
    else:
        land()


async def _ask(playback: Playback, ask: AskSpec) -> None:
    work, question = playback.work, playback.render(ask.question)
    details: dict[str, Any] = {}
    if ask.options is not None:
        details["options"] = [playback.render(option) for option in ask.options]
    if ask.context is not None:
        details["context"] = playback.render(ask.context)
    paths = playback.files if ask.artifacts is None else list(map(playback.render, ask.artifacts))
    files = await playback.deliver(paths) if work.parent.questions_end_turns else ()
    playback.waiter.check()
    noted = {"artifacts": list(paths)} if paths or playback.files else {}
    playback.note("ask", {"question": question, **details, **noted})
    work.ask(question, details, files)
    await playback.waiter.until(lambda: work.question is None, "an answer")
    playback.bind("answer", work.latest_answer)
    playback.bind(ask.bind, work.latest_answer)


async def _wait_for_steer(playback: Playback, step: WaitForSteerSpec) -> None:
    def steered() -> bool:
        return len(playback.work.steers) > playback.steers_taken

    while not steered():  # again, if a handed step has taken the steer
        await playback.waiter.until(steered, "a steer", interruption=playback.interruption)
    playback.bind(step.bind, playback.work.steers[playback.steers_taken])
    playback.steers_taken += 1


def _emit(playback: Playback, emit: EmitSpec) -> None:
    payload = playback.render(emit.payload)
    playback.note("emit", {"type": emit.type, "payload": payload})
    if playback.work.parent.generation == 1 or emit.type not in NEVER_ON_V2:
        playback.work.report("emitted", {"payload": payload}, type=emit.type)
