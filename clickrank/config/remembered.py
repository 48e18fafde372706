"""The settings that a work folder keeps: the user's own, and the changes that `adopt` and `rollback` made.

`config.yaml` holds what the user set for the last release, for commands that are given no config file.
The changes are in the ledger. They override the user's file until the file itself changes that key.
"""

import contextlib
import re
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, Field

from clickrank import storage
from clickrank.config import secrets
from clickrank.config.code import CodeConfig, Source
from clickrank.config.load import merge, read_settings, resolve, validate
from clickrank.config.origins import Path, without
from clickrank.config.plain_yaml import dump_yaml
from clickrank.config.recipes import Change, as_settings, differences, value_at, with_paths
from clickrank.config.root import Config
from clickrank.config.sections import FORMAT, Sections
from clickrank.errors import ClickrankError, ConfigError
from clickrank.storage.documents import DamagedError, Document
from clickrank.storage.upgrades import work_folder
from clickrank.storage.workdir import CONFIG_HEADING, Workdir

_FOR_ONE_RUN = (("once",), ("window", "as_of"), ("gate", "override"))


class RecordedSetting(BaseModel, frozen=True):
    path: Path
    value: Any
    source: str
    """Such as `adopt 3`."""
    in_file: Any
    """The value that the user's file gave when this was recorded."""
    was_set: bool
    """False if that value was a default."""
    replaced_by_option: bool = False
    """The saved config has a later `--set` for this key, which wins in runs without a config file."""

    def file_has_changed(self, own: Sections) -> bool:
        if own.origins.saved or not own.origins.file:
            return False
        return (self.was_set or own.origins.is_set(self.path)) and value_at(own, self.path) != self.in_file

    def overrides(self, own: Sections) -> bool:
        replaced = own.origins.is_option(self.path) or (self.replaced_by_option and own.origins.saved)
        return not (replaced or self.file_has_changed(own))


class RecordedSettings(Document):
    """All recorded settings that still hold. Each change adds a numbered file, and the last one counts."""

    created: datetime = Field(default_factory=lambda: datetime.now(UTC))
    settings: list[RecordedSetting] = []
    sources: dict[str, Source] = {}
    """The text of the user's functions that these settings name."""


def open_config(path: str | None = None, **options: Any) -> Config:
    """`load_config`, with the work folder's recorded changes. Without `path`, the saved config is read."""
    return in_force(read_settings(path, **{"remembered": True, **options}))


def remembered_config(workdir: str) -> Config | None:
    """The config of a command that names only the work folder. None if the folder has none."""
    return open_config(workdir=workdir) if storage.is_file(Workdir(workdir).config) else None


def in_force(config: Sections) -> Config:
    """The config that a run uses: `config` with the ledger's changes as they stand now. Safe to repeat."""
    own, recorded = _own(config), _last_record(config.workdir)[1]
    applied = [setting for setting in recorded.settings if setting.overrides(own)]
    if not applied and isinstance(own, Config):
        return own
    settings = with_paths(own, {setting.path: setting.value for setting in applied})
    settings["origins"]["recorded"] = [(setting.path, setting.source) for setting in applied]
    try:
        config = validate(settings, None if own.origins.saved else own.origins.file)
    except ConfigError as error:
        if not applied:
            raise
        keys = ", ".join(f"{'.'.join(setting.path)} ({setting.source})" for setting in applied[:20])
        raise ConfigError(
            f"{error}\nThe ledger overrides {keys}. To end that for a key, change it in your config file."
        ) from None
    if not any(setting.path[0] == "code" for setting in applied):
        return config
    code: CodeConfig = config.code.model_copy(update={"sources": recorded.sources | config.code.sources})
    return config.model_copy(update={"code": code.with_sources([])})


def remember(config: Config) -> None:
    """Saves what the user set, and ends the recorded changes that the user has overridden since."""
    if config.once:
        return
    own = _own(config)
    number, recorded = _last_record(config.workdir)
    standing = []
    for setting in recorded.settings:
        if own.origins.is_option(setting.path):
            if value_at(own, setting.path) != setting.in_file:
                standing.append(setting.model_copy(update={"replaced_by_option": True}))
        elif not setting.file_has_changed(own):
            replaced = setting.replaced_by_option and own.origins.saved
            standing.append(setting.model_copy(update={"replaced_by_option": replaced}))
    _save(own)
    if standing != recorded.settings:  # If a rollback has taken the number, its record stands.
        _add_record(config.workdir, number + 1, RecordedSettings(settings=standing, sources=recorded.sources))


def record_changes(current: Config, wanted: Config, source: str, file: str | None = None) -> list[Change]:
    """Makes later runs use `wanted`'s value wherever it differs from `current`, and returns those changes.

    Args:
        current: The work folder's `remembered_config`.
        source: The command, such as `adopt 3`.
        file: The user's config file. The default is that of the run which saved the config.
    """
    changes = [change for change in differences(current, wanted) if change.is_setting]
    in_file = saved = _own(current)
    with contextlib.suppress(ClickrankError):  # If it is gone or broken, the saved config stands for it.
        in_file = read_settings(file) if (file := file or saved.origins.file) else saved
    paths = [change.path for change in changes]
    new = [
        RecordedSetting(
            path=path,
            value=value_at(wanted, path),
            source=source,
            in_file=value_at(in_file, path),
            was_set=in_file.origins.is_set(path),
        )
        for path in paths
        if not value_at(wanted, path) == value_at(saved, path) == value_at(in_file, path)
    ]
    while changes:
        number, last = _last_record(current.workdir)
        kept = [s for s in last.settings if not any(s.path[: len(path)] == path for path in paths)]
        record = RecordedSettings(settings=kept + new, sources=last.sources | wanted.code.sources)
        if _add_record(current.workdir, number + 1, record):
            break
    return changes


def upgrade_work_folder(root: str) -> None:
    """Takes the webhook's address out of what earlier releases stored. A run does this as it starts."""
    workdir = Workdir(root)
    is_saved = storage.is_file(workdir.config) and workdir.may_replace_config()
    in_config = is_saved and re.search(rb"webhook: .?http", storage.read_bytes(workdir.config))
    newest = [storage.join(workdir.archives, name) for name in storage.children(workdir.archives)[-1:]]
    if in_config or any(work_folder.holds_an_address(f"{folder}/resume/job.json") for folder in newest):
        work_folder.erase_addresses(root)
    if in_config:
        _save(read_settings(workdir.config))


def _own(config: Sections) -> Sections:
    """`config` without the ledger's changes."""
    if not config.origins.recorded:
        return config
    given = resolve(config.origins.settings)
    settings = with_paths(config, {path: value_at(given, path) for path, _ in config.origins.recorded})
    settings["origins"]["recorded"] = []
    return validate(settings, model=Sections)


def _save(own: Sections) -> None:
    if not (workdir := Workdir(own.workdir)).may_replace_config():
        return
    # A program may have built or changed the config without `load_config`.
    changes = differences(resolve(own.origins.settings), own)
    settings = merge(own.origins.settings, as_settings(changes, own))
    if own.code.sources:
        settings = merge(settings, {"code": own.code.model_dump(mode="json", include={"sources"})})
    settings = without(settings, [*_FOR_ONE_RUN, ("format_version",), ("workdir",)])
    file = {"origins": {"file": own.origins.file}} if own.origins.file else {}
    secrets.keep_address(own)
    text = dump_yaml({"format_version": FORMAT, "workdir": ".", **file, **settings})
    storage.write_bytes(workdir.config, CONFIG_HEADING + text.encode())


def _last_record(root: str) -> tuple[int, RecordedSettings]:
    folder = Workdir(root).recorded_settings
    names = [name for name in storage.children(folder) if re.fullmatch(r"\d{6}\.json", name)]
    if not names:
        return 0, RecordedSettings()
    try:
        return int(names[-1][:6]), RecordedSettings.load(storage.join(folder, names[-1]))
    except DamagedError as error:
        raise DamagedError(f"{error} Remove it to go back to the record before it.") from None


def _add_record(root: str, number: int, record: RecordedSettings) -> bool:
    uri = storage.join(Workdir(root).recorded_settings, f"{number:06d}.json")
    return storage.create_if_absent(uri, record.to_bytes())
