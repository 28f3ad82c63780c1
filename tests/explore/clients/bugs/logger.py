from logger import LoggedBackoff, LoggedHttp, Logger, log


class RetryAfterAsMilliseconds(Logger):
    class transport(LoggedHttp):
        class backoff(LoggedBackoff):
            def delay(self, failure):
                return max(failure.retry_after / 1000, min(0.05 * 2**self.failures, 1))


class RetriesEveryStatus(Logger):
    class transport(LoggedHttp):
        def worth_retrying(self, failure):
            return failure.slug not in ("session-name-taken", "session-not-found")


class ClosedSetOfTypes(Logger):
    def show(self, event):
        levels = dict.fromkeys(("input", "needs_input", "result", "controller_changed"), "info")
        levels |= dict.fromkeys(("status", "reasoning", "command", "step", "screenshot"), "debug")
        levels |= dict.fromkeys(("usage", "usage.finalized"), "trace")
        log("next event", level=levels[event["type"]])
        super().show(event)


class UnknownFieldsRefused(Logger):
    def show(self, event):
        known = (
            "schema_version event_id task_id session computer_id thread_id turn_id turn_attempt "
            "ts type source visibility controller mode_epoch terminal task_state reason payload "
            "redactions"
        )
        if unknown := event.keys() - known.split():
            raise ValueError(f"extra fields not permitted: {unknown}")
        super().show(event)
