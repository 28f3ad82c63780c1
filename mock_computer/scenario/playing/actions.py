"""What each step does. A step that fails raises an error, and the playback ends the turn."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import asdict
from functools import partial
from typing import Any

from mock_computer.domain.artifacts import check_filename
from mock_computer.domain.clock import Timer
from mock_computer.domain.problems import Problem, invalid
from mock_computer.domain.results import Charge, Tokens
from mock_computer.domain.times import format_duration
from mock_computer.runtime import incidents, pictures, uploads
from mock_computer.runtime.disk import CHUNK, StagedFile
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
from mock_computer.scenario.playing.context import StepContext
from mock_computer.scenario.playing.waiter import Interruption

INTERRUPTIBLE = ("wait", "hold", "wait_for_steer")  # live steps can play during these
NEVER_ON_V2 = frozenset({"reasoning", "command", "step", "screenshot", "usage.finalized"})


async def wait(context: StepContext, step: Step, interruption: Interruption | None) -> None:
    """Plays one of the `INTERRUPTIBLE` steps."""
    if step.wait is not None:
        await _wait(context, step.wait, interruption)
    elif step.hold is not None:
        await context.waiter.for_gate(step.hold, interruption)
    elif step.wait_for_steer:
        await _wait_for_steer(context, step.wait_for_steer, interruption)


async def perform(context: StepContext, step: Step) -> None:
    """Plays any other step, except `if`, `repeat`, `live` and `finish`."""
    if step.templates:
        await context.prepare(step.templates)
    work, session = context.work, context.work.session
    value: Any = getattr(step, step.verb)
    match step.verb:
        case "reasoning" | "step" as verb:
            text = context.render(value)
            work.report(verb, {"text": text})
            context.record(verb, text)
        case "activity":
            _activity(context, value)
        case "shell":
            env = {name: context.render(text) for name, text in value.env.items()}
            shell.check_enabled(context.machine)
            context.record("shell", {"run": value.run, "env": env or None})
            ran = await shell.run(context.machine, work, value.run, env)
            context.bind(value.bind, ran)
        case "write":
            await _write(context, value)
        case "store":
            path = _store_path(context, value.path)
            artifact_store.check(session, path, "read_write")
            async with _staged(context, value) as (staged, content):
                uploads.keep(context.machine.disk, session.parent.computer, path, staged)
            context.activities.report(f"Save {path} to the artifact store", kind="file")
            context.record("store", {"path": path, "content": content})
        case "read_store":
            path = _store_path(context, value.path)
            context.bind(value.bind, artifact_store.read(context.machine.disk, session, path))
            title = f"Read {path} from the artifact store"
            context.activities.report(title, kind="file")
            context.record("activity", {"title": title, "kind": "file"})  # a replay needs no file
        case "visit":
            url = context.render(value)
            session.browser.navigate(work.redaction().text(url))
            work.report("visit", {"url": url})
            context.record("visit", url)
        case "screenshot":
            await _screenshot(context, value)
        case "download":
            await _download(context, value)
        case "usage":
            _spend(context, value)
        case "ask":
            await _ask(context, value)
        case "remember":
            memories = context.render(value)
            work.parent.remember(memories)
            context.record("remember", memories)
        case "takeover":
            context.record("takeover", None if value is None else format_duration(value))
            # The idle deadline hands control back even if this turn, or this server, ends first.
            deadline = None if value is None else work.clock.now() + value
            session.control.update(
                "user_click", "human", idle_paused=value is None, idle_deadline=deadline
            )
        case "incident":
            _incident(context, value)
        case "emit":
            _emit(context, value)
        case _:
            raise NotImplementedError(step.verb)


def _store_path(context: StepContext, path: Template) -> str:
    return context.work.redaction().text(context.render(path))


def _later(context: StepContext, delay: int, action: Callable[[], object]) -> None:
    """Runs the action after the delay, even if the turn has ended. The session must exist."""
    session = context.work.session
    timer = Timer(session.clock, lambda: session.removed or action())
    timer.set(session.clock.now() + delay)


def _activity(context: StepContext, activity: ActivitySpec) -> None:
    title = context.render(activity.title)
    name = context.render(activity.id) if activity.id else None
    facts = context.render(activity.facts) if activity.facts else None
    kind, state = activity.kind, activity.state
    context.activities.report(title, kind=kind, state=state, name=name, facts=facts)
    noted = activity.model_dump(include={"kind", "state"}, exclude_defaults=True)
    context.record("activity", {"title": title, **noted, "id": name, "facts": facts})


def _spend(context: StepContext, spending: SpendingSpec) -> None:
    work, leg = context.work, context.work.leg
    charges = tuple(
        Charge(work.redaction().text(context.render(each.description)), each.amount)
        for each in spending.additional
    )
    cache = spending.cache_read_tokens, spending.cache_write_tokens
    tokens = Tokens(spending.input_tokens, spending.output_tokens, *cache, spending.cost, charges)
    noted = spending.model_dump(exclude={"additional"}, exclude_defaults=True)
    listed = [{key: v for key, v in asdict(each).items() if v is not None} for each in charges]
    context.record("usage", noted | {"additional": listed or None})
    if spending.after:
        _later(context, spending.after, lambda: work.settle(tokens, leg))
    else:
        work.spend(tokens)


def _incident(context: StepContext, incident: IncidentSpec) -> None:
    session = context.work.session
    context.record("incident", incident.model_dump() if incident.after else incident.kind)
    cause = partial(incidents.cause, incident.kind, session.parent, session)
    if incident.after:
        _later(context, incident.after, cause)
    else:
        cause()


def _without_secrets(context: StepContext, data: bytes) -> bytes:
    secrets = list(context.work.session.secrets.names_by_value)
    if not any("\n" in value or value.encode() in data for value in secrets):
        return data
    text = context.work.redaction().text(data.decode(errors="surrogateescape"))
    return text.encode(errors="surrogateescape")


async def _wait(context: StepContext, duration: int, interruption: Interruption | None) -> None:
    began = context.work.usage.active_ms
    try:
        await context.waiter.for_working_time(duration, interruption)
    finally:
        if waited := min(context.work.usage.active_ms - began, duration):
            context.record("wait", format_duration(waited))


@asynccontextmanager
async def _staged(
    context: StepContext, content: Content
) -> AsyncIterator[tuple[StagedFile, bytes]]:
    """Yields the content as a temporary file, and as bytes without secrets for the transcript."""
    if content.text is not None:
        data = context.render(content.text).encode()
    else:
        data = content.base64 or content.file or b""
    large = len(data) > CHUNK
    with context.machine.disk.staging() as staged:
        await aside_if(large, partial(staged.write, data))
        noted = await aside_if(large, partial(_without_secrets, context, data))
        context.waiter.check()
        yield staged, noted


@contextmanager
def writing(path: str) -> Iterator[None]:
    """Checks that the path is a file's, and adds it to the message of any refusal."""
    if not path.strip():
        raise invalid("path", "is blank. Give a file's name, such as `out/report.txt`.")
    try:
        if path.rpartition("/")[2].strip() in ("", ".", ".."):
            raise invalid("path", "names a folder. Add a file's name.")
        yield
    except Problem as refusal:
        raise Problem(refusal.slug, f"`{path}` can't be written: {refusal.detail}") from None


async def _write(context: StepContext, write: WriteSpec) -> None:
    path = context.render(write.path)
    async with _staged(context, write) as (staged, content):
        with writing(path):
            created = context.machine.workspace(context.work.session).write(path, staged)
    context.work.report("write", {"path": path}, change="created" if created else "edited")
    context.record("write", {"path": path, "content": content})


async def _screenshot(context: StepContext, screenshot: ScreenshotSpec) -> None:
    work = context.work
    if screenshot.file is not None:
        picture = await asyncio.to_thread(convert_picture, context, screenshot.file, "from")
    elif screenshot.base64 is not None:
        picture = await asyncio.to_thread(convert_picture, context, screenshot.base64)
    else:
        picture = pictures.of_page(work.session.browser.url, _picture_format(context))
    context.waiter.check()
    work.report("screenshot", {}, **picture)
    context.record("screenshot", {"content": screenshot.file or screenshot.base64})


def _picture_format(context: StepContext) -> pictures.Format:
    return "png" if context.work.parent.generation == 1 else "webp"


def convert_picture(context: StepContext, data: bytes, key: str = "base64") -> Mapping[str, Any]:
    try:
        return pictures.of_file(data, _picture_format(context))
    except pictures.BadPictureError as error:
        raise invalid(key, f"gives a file that {error}.") from None


async def _download(context: StepContext, download: DownloadSpec) -> None:
    machine, work = context.machine, context.work
    sandbox, owner = work.session.parent, None if download.orphan else work.session
    filename = check_filename(work.redaction().text(context.render(download.filename)))
    async with _staged(context, download) as (staged, content):
        land = machine.start_download(sandbox, owner, filename, staged)
    noted = {"filename": filename, "content": content}
    context.record(
        "download", noted | download.model_dump(include={"after", "orphan"}, exclude_defaults=True)
    )

    def land_late() -> None:
        if sandbox.state in ("running", "paused"):
            land()

    if download.after:
        Timer(work.clock, land_late).set(work.clock.now() + download.after)
    else:
        land()


async def _ask(context: StepContext, ask: AskSpec) -> None:
    work, question = context.work, context.render(ask.question)
    details: dict[str, Any] = {}
    if ask.options is not None:
        details["options"] = [context.render(option) for option in ask.options]
    if ask.context is not None:
        details["context"] = context.render(ask.context)
    paths = context.files if ask.artifacts is None else list(map(context.render, ask.artifacts))
    files = await context.deliver(paths) if work.parent.questions_end_turns else ()
    context.waiter.check()
    noted = {"artifacts": list(paths)} if paths or context.files else {}
    context.record("ask", {"question": question, **details, **noted})
    work.ask(question, details, files)
    await context.waiter.until(lambda: work.question is None, "an answer")
    context.bind("answer", work.latest_answer)
    context.bind(ask.bind, work.latest_answer)


async def _wait_for_steer(
    context: StepContext, step: WaitForSteerSpec, interruption: Interruption | None
) -> None:
    def steered() -> bool:
        return len(context.work.steers) > context.steers_taken

    while not steered():  # a live step may have taken the steer
        await context.waiter.until(steered, "a steer", interruption=interruption)
    context.bind(step.bind, context.work.steers[context.steers_taken])
    context.steers_taken += 1


def _emit(context: StepContext, emit: EmitSpec) -> None:
    payload = context.render(emit.payload)
    context.record("emit", {"type": emit.type, "payload": payload})
    if context.work.parent.generation == 1 or emit.type not in NEVER_ON_V2:
        context.work.report("emitted", {"payload": payload}, type=emit.type)
