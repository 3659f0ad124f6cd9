"""``fairseq-ext.json``: a prepared folder's format version, and what it holds."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from fairseq_ext.errors import InputError

FILE_NAME = "fairseq-ext.json"
FORMAT_VERSION = 1


@dataclass
class Manifest:
    subword_models: dict[str, str]  # language -> file name
    # split -> "sentences", "blank" (dropped lines), and "pieces.LANG" and "unknown.LANG"
    splits: dict[str, dict[str, int]] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION

    def save(self, folder: Path) -> None:
        (folder / FILE_NAME).write_text(json.dumps(asdict(self), indent=2) + "\n", "utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Manifest | None":
        """The folder's manifest, or None for one that stock fairseq made."""
        if not (path := folder / FILE_NAME).exists():
            return None
        try:
            fields = json.loads(path.read_bytes())
            if (version := fields["format_version"]) <= FORMAT_VERSION:
                return cls(**fields)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged ({error!r}); prepare the folder again") from None
        raise InputError(
            f"{folder} has format version {version}, and this release reads up to"
            f" {FORMAT_VERSION}; upgrade fairseq-ext"
        )
