"""Checkpoints: a directory with one JSON file per completed task, from which a job resumes."""

import json
import os
import reprlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import uuid4

from teachdim.core.errors import InputError
from teachdim.core.validation import validate_path

FORMAT_VERSION = 1
SHARD_PATTERN = "shard-*.json"
_QUESTION_FILE = "question.json"
#: The files at the top level of a `SearchCheckpoint`.
SEARCH_FILE_PATTERNS = (_QUESTION_FILE, "answer-*.json")


@dataclass(frozen=True, kw_only=True)
class Checkpoint[Result]:
    """The saved results of a job's tasks.

    Each file is written atomically and records the job's options, so a result is never partial and is never
    attributed to another job. Its keys are ``format``, ``job_name``, ``shard`` and those from ``encode``.
    """

    directory: Path
    #: The kind of job, such as "hunt". It is the key of ``options`` in each file.
    job_name: str
    #: Everything that determines the results, as JSON values.
    options: dict[str, Any]
    encode: Callable[[Result], dict[str, Any]]
    decode: Callable[[dict[str, Any]], Result]
    #: Called with each file before it is read. It may raise `InputError`.
    check_path: Callable[[Path], object] | None = None

    def load_results(self) -> dict[int, Result]:
        """Return the saved results by task index, without modifying the directory."""
        _require_directory(self.directory)
        if (self.directory / _QUESTION_FILE).exists():
            raise InputError(
                f"{self.directory} is not the checkpoint of a {self.job_name}. Use another directory."
            )
        return dict(map(self._load_shard, sorted(self.directory.glob(SHARD_PATTERN))))

    def create_directory(self) -> None:
        _create_directory(self.directory)

    def save_result(self, index: int, result: Result) -> None:
        header = {"format": FORMAT_VERSION, self.job_name: self.options, "shard": index}
        text = json.dumps(header | self.encode(result)) + "\n"
        write_atomically(self.directory / f"shard-{index:05}.json", text)

    def _load_shard(self, path: Path) -> tuple[int, Result]:
        if self.check_path:
            self.check_path(path)
        try:
            document = json.loads(path.read_bytes())
            self._check_header(document)
            return int(document["shard"]), self.decode(document)
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
            raise InputError(f"Cannot read {path}. Delete it, and that shard is searched again.") from error

    def _check_header(self, document: dict[str, Any]) -> None:
        _check_format(self.directory, document)
        for option, expected in self.options.items():
            actual = document[self.job_name][option]
            if actual != expected:
                raise InputError(
                    f"{self.directory} is the checkpoint of another {self.job_name}, whose {option!r} is "
                    f"{json.dumps(actual)} and not {json.dumps(expected)}. Use another directory."
                )


class SearchCheckpoint:
    """The saved work on one question: its finished answers, and the results of its tasks.

    Every release reads ``question.json`` and ``answer-NAME.json``. Task results hold the internal state of
    searches, so they are in a subdirectory that is named after ``solver_version``. Each file has the keys
    ``format``, ``content`` and ``sha256``, the digest of the content. The constructor only reads.
    """

    def __init__(self, directory: Path, question: dict[str, Any], solver_version: str) -> None:
        _require_directory(directory)
        if any(directory.glob(SHARD_PATTERN)):
            raise InputError(f"{directory} is the checkpoint of a hunt. Use another directory.")
        self._directory = directory
        self._task_directory = directory / f"tasks-{solver_version}"
        self._question = question
        self._header = self._load_file(directory / _QUESTION_FILE, "Use another directory.")
        if self._header is not None:
            self._check_question(self._header["question"])
        elif any(directory.glob("answer-*.json")):
            raise InputError(f"{directory} has answers but no {_QUESTION_FILE}. Use another directory.")
        #: Whether this release has worked on the question, so that repeating its calls finds their results.
        self.has_task_results = self._task_directory.exists()

    def create_files(self, partition_factor: int) -> int:
        """Create the directories, and return the ``partition_factor`` of the first run."""
        if not self.has_task_results and any(self._directory.glob("tasks-*/*.json")):
            warnings.warn(
                f"{self._directory} was written by another release. Its finished answers are reused, "
                "and its unfinished searches start again.",
                stacklevel=1,
            )
        _create_directory(self._task_directory)
        if self._header is None:
            self._header = {"question": self._question, "partition_factor": partition_factor}
            self._save_file(self._directory / _QUESTION_FILE, self._header)
        return self._header["partition_factor"]

    def load_answer(self, name: str) -> Any:
        path = self._directory / f"answer-{name}.json"
        return self._load_file(path, "Delete it, and that answer is computed again.")

    def save_answer(self, name: str, content: Any) -> None:
        self._save_file(self._directory / f"answer-{name}.json", content)

    def load_task_result(self, key: str) -> str | None:
        return self._load_file(self._task_directory / f"{key}.json", "Delete it, and that task is run again.")

    def save_task_result(self, key: str, encoded_result: str) -> None:
        self._save_file(self._task_directory / f"{key}.json", encoded_result)

    def _check_question(self, saved_question: dict[str, Any]) -> None:
        for name in self._question | saved_question:
            saved = saved_question.get(name)
            current = self._question.get(name)
            if saved != current:
                difference = f"{name!r} is {reprlib.repr(saved)} and not {reprlib.repr(current)}"
                raise InputError(
                    f"{self._directory} is the checkpoint of another question, whose "
                    f"{'table differs' if name == 'class' else difference}. Use another directory."
                )

    def _load_file(self, path: Path, remedy: str) -> Any:
        """Return the content of a file, or None if it does not exist."""
        try:
            document = json.loads(path.read_bytes())
            _check_format(self._directory, document)
            if document["sha256"] != compute_digest(document["content"]):
                raise ValueError("the digest does not match")
        except FileNotFoundError:
            return None
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
            raise InputError(f"Cannot read {path}. {remedy}") from error
        return document["content"]

    def _save_file(self, path: Path, content: Any) -> None:
        document = {"format": FORMAT_VERSION, "sha256": compute_digest(content), "content": content}
        write_atomically(path, json.dumps(document) + "\n")


def compute_digest(content: Any) -> str:
    """Return the SHA-256 digest of a JSON value. Saved checkpoints depend on this definition."""
    return sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _require_directory(directory: Path) -> None:
    if directory.exists() and not directory.is_dir():
        raise InputError(f"A checkpoint is a directory, and {directory} is a file.")


def _create_directory(directory: Path) -> None:
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the checkpoint {directory}: {error.strerror}.") from error


def _check_format(directory: Path, document: dict[str, Any]) -> None:
    if document["format"] > FORMAT_VERSION:
        raise InputError(f"{directory} has format {document['format']}, which only a later release reads.")


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write ``content`` to a temporary file and rename it to ``path``, so that no reader sees a part."""
    target = validate_path("path", path)
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    try:
        if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
            target.write_bytes(data)
            return
        target = target.resolve()
        temporary_path = target.with_name(f".{uuid4().hex}.part")
        try:
            with temporary_path.open("wb") as file:
                if target.exists():
                    temporary_path.chmod(target.stat().st_mode)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(target)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
