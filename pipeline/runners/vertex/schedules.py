"""One schedule for each model. The service lets names repeat, so the name holds a digest of the job."""

import contextlib
import re
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from croniter import croniter
from google.api_core import exceptions as api_errors
from google.cloud import aiplatform_v1 as sdk

from clickrank.config import Config
from clickrank.config.vertex import ScheduleConfig
from clickrank.errors import ConfigError, InputError
from clickrank.storage.store import digest
from pipeline.runners.timetables import Scheduled, require_for_every_run
from pipeline.runners.vertex import api
from pipeline.runners.vertex.jobs import Jobs, as_sent, job_request, last_part
from pipeline.runners.vertex.project import Project

_NAME = re.compile(r"clickrank ([a-z0-9-]+) [0-9a-f]{12}")
_ACTIVE, _PAUSED = sdk.Schedule.State.ACTIVE, sdk.Schedule.State.PAUSED
_SWAP_SECONDS = 20


def timetable(config: Config) -> ScheduleConfig:
    if not (config.vertex and config.vertex.schedule):
        raise ConfigError("vertex.schedule.cron: must be set, such as '30 4 * * *' for 04:30 every day.")
    require_for_every_run(config)
    return config.vertex.schedule


def next_runs(times: ScheduleConfig, after: datetime, count: int = 3) -> list[datetime]:
    ticks = croniter(times.cron, after.astimezone(ZoneInfo(times.time_zone)))
    return [ticks.get_next(datetime) for _ in range(count)]


def describe(config: Config, spec: dict[str, Any]) -> Any:
    """The Schedule that the config asks for."""
    times, request = timetable(config), job_request(config, spec)
    return sdk.Schedule(
        display_name=f"clickrank {Project(config).name} {digest(as_sent(request))[:12]}",
        cron=f"TZ={times.time_zone} {times.cron}",
        create_pipeline_job_request=request,
        max_concurrent_run_count=1,  # Limits only the requests that start runs.
        max_concurrent_active_run_count=1,
    )


class Schedules:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._project = Project(config)
        self._client = api.connect(sdk.ScheduleServiceClient, self._project)

    def every_model(self) -> list[Scheduled]:
        with api.explained(self._project, "list the schedules"):
            return sorted(map(_plain, self._all()), key=lambda schedule: schedule.model)

    def apply(self, wanted: Any, tell: Callable[[str], None]) -> tuple[str, Scheduled]:
        """Leaves exactly one schedule, paused if it was. Says: created, unchanged, updated or replaced."""
        with api.explained(self._project, "apply the schedule"):
            before, kept = self._ours(), self._matching(wanted)
            change = "unchanged" if kept else "replaced" if before else "created"
            if not kept:
                if before:
                    self._wait_until_idle(tell)
                kept = api.create_once(
                    lambda: self._matching(wanted),
                    lambda: api.send(
                        self._client.create_schedule, parent=self._project.parent, schedule=wanted
                    ),
                )
            elif kept.cron != wanted.cron:
                change, update = "updated", {"name": kept.name, "cron": wanted.cron}
                api.call(self._client.update_schedule, schedule=update, update_mask={"paths": ["cron"]})
            # The old schedule goes last, so that at no moment is there none.
            kept = self._matching(wanted) or kept
            old = [schedule for schedule in self._ours() if schedule.name != kept.name]
            if kept.state == _ACTIVE and any(schedule.state == _PAUSED for schedule in old):
                self._switch(kept, _PAUSED)
            for schedule in old:
                self._delete(schedule)
            return change, _plain(self._get(kept))

    def pause(self) -> list[Scheduled]:
        with api.explained(self._project, "pause the schedule"):
            return [_plain(self._switch(schedule, _PAUSED)) for schedule in self._required()]

    def resume(self) -> list[Scheduled]:
        """Missed runs are not made up for: the next one trains on every new day."""
        with api.explained(self._project, "resume the schedule"):
            return [_plain(self._switch(schedule, _ACTIVE)) for schedule in self._required()]

    def delete(self) -> list[Scheduled]:
        with api.explained(self._project, "delete the schedule"):
            schedules = self._ours()
            for schedule in schedules:
                self._delete(schedule)
            return [replace(_plain(schedule), state="deleted", next_run=None) for schedule in schedules]

    def _wait_until_idle(self, tell: Callable[[str], None]) -> None:
        """Only the runs of one schedule keep from overlapping, so the swap must come between two runs."""
        jobs, told = Jobs(self._config), None
        while True:
            schedules, now = self._ours(), datetime.now(UTC)
            busy = jobs.running([schedule.name for schedule in schedules])
            due = [s.next_run_time for s in schedules if s.state == _ACTIVE and s.next_run_time]
            if not busy and all(abs((tick - now).total_seconds()) > _SWAP_SECONDS for tick in due):
                return
            if busy != told:
                told = busy
                run = f"the run {busy[0]}" if busy else "a run that is due"
                tell(f"Waiting for {run} to end, so that none overlaps it. Ctrl-C keeps the old schedule.")
            time.sleep(api.POLL_SECONDS)

    def _switch(self, schedule: Any, state: Any) -> Any:
        def attempt() -> Any:
            # The service refuses to pause what is paused, as it is if an answer was lost.
            if self._get(schedule).state != state:
                method = self._client.pause_schedule if state == _PAUSED else self._client.resume_schedule
                api.send(method, name=schedule.name)
            return self._get(schedule)

        return api.RETRY(attempt)()

    def _delete(self, schedule: Any) -> None:
        with contextlib.suppress(api_errors.NotFound):
            api.finish(api.call(self._client.delete_schedule, name=schedule.name), 600)

    def _get(self, schedule: Any) -> Any:
        return api.call(self._client.get_schedule, name=schedule.name)

    def _all(self) -> list[Any]:
        """Oldest first, so that two commands at once agree on which to keep."""
        found = api.listed(self._client.list_schedules, parent=self._project.parent, order_by="create_time")
        return [schedule for schedule in found if _NAME.fullmatch(schedule.display_name)]

    def _ours(self) -> list[Any]:
        return [schedule for schedule in self._all() if _plain(schedule).model == self._project.name]

    def _matching(self, wanted: Any) -> Any:
        usable = (schedule for schedule in self._ours() if schedule.state in (_ACTIVE, _PAUSED))
        return next((schedule for schedule in usable if schedule.display_name == wanted.display_name), None)

    def _required(self) -> list[Any]:
        if schedules := self._ours():
            return schedules
        raise InputError(
            f"{self._project.name} has no schedule in {self._project.parent}. Run `clickrank schedule apply`."
        )


def _plain(schedule: Any) -> Scheduled:
    upcoming = schedule.next_run_time if schedule.state == _ACTIVE else None
    return Scheduled(
        id=last_part(schedule.name),
        model=schedule.display_name.split()[1],
        state=schedule.state.name.lower(),
        cron=schedule.cron,
        next_run=upcoming.isoformat(timespec="seconds") if upcoming else None,
        runs=schedule.started_run_count,
    )
