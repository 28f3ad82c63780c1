"""The payload of each event type. Only the OpenAPI document uses this module."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from mock_computer.api import events_v1, events_v2
from mock_computer.api.control import ControlEvent
from mock_computer.api.shell import ExecError, ExecEvent
from mock_computer.domain.events import Controller, TaskState


class InputPayload(TypedDict):
    kind: Literal["run", "answer", "steer"]
    text: str
    context: NotRequired[str]
    attachments: NotRequired[list[str]]


class StatusPayload(TypedDict):
    state: TaskState


class TextPayload(TypedDict):
    text: str


class ControlChangePayload(TypedDict):
    computer_epoch: int
    trigger: str
    changed_at: str


class CommandPayload(TypedDict):
    command: str
    output: str
    exit_code: int


class ScreenshotPayload(TypedDict):
    media_type: str
    width: int
    height: int
    data: str


class QuestionPayload(TypedDict):
    request_id: str
    question: str
    options: NotRequired[list[str]]
    context: NotRequired[str]


class UsagePayload(TypedDict):
    usage: events_v1.Usage


class TurnUsagePayload(TypedDict):
    usage: events_v2.TurnUsage


class ActivityPage(TypedDict):
    title: str
    url: str


class ActivityTarget(TypedDict):
    role: str
    name: str


class ActivityFile(TypedDict):
    path: str
    change: Literal["created", "edited", "deleted", "moved", "read"]


class ActivitySkill(TypedDict):
    name: str


class ActivityFacts(TypedDict, total=False):
    page: ActivityPage
    target: ActivityTarget
    files: list[ActivityFile]
    skill: ActivitySkill
    steps: list[str]


class ActivityPayload(TypedDict):
    activity_id: str
    state: Literal["running", "completed", "failed", "declined", "interrupted"]
    kind: Literal["browser", "command", "file", "skill", "tool"]
    title: str
    facts: NotRequired[ActivityFacts]


class FramePayload(ScreenshotPayload):
    observed_at: NotRequired[str]
    activity: NotRequired[ActivityPayload]


_V1_PAYLOADS = {
    "input": InputPayload,
    "status": StatusPayload,
    "reasoning": TextPayload,
    "step": TextPayload,
    "command": CommandPayload,
    "screenshot": ScreenshotPayload,
    "needs_input": QuestionPayload,
    "usage": UsagePayload,
    "usage.finalized": UsagePayload,
    "result": events_v1.Result,
    "controller_changed": ControlChangePayload,
}
_V2_PAYLOADS = {
    "input": InputPayload,
    "status": StatusPayload,
    "progress": TextPayload,
    "activity": ActivityPayload,
    "frame": FramePayload,
    "usage": TurnUsagePayload,
    "result": events_v2.TurnResult,
    "controller_changed": ControlChangePayload,
}

# For each stream's envelope, the fields that each `type` adds to it or narrows.
EVENT_TYPES: dict[type, dict[str, dict[str, Any]]] = {
    events_v1.Event: {name: {"payload": shape} for name, shape in _V1_PAYLOADS.items()},
    events_v2.TurnEvent: {name: {"payload": shape} for name, shape in _V2_PAYLOADS.items()},
    ControlEvent: {
        "controller_changed": {"controller": Controller, "trigger": str},
        "idle_changed": {"idle_paused": bool, "idle_deadline": str | None},
        "handoff_completed": {"handoff_id": str},
        "handoff_failed": {"handoff_id": str, "reason": str, "partial": bool},
    },
    ExecEvent: {
        "init": {"text": str},
        "stdout": {"text": str},
        "execution_complete": {"execution_time": int},
        "error": {"error": ExecError},
    },
}
