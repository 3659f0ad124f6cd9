"""``fairseq-ext.json``: a prepared folder's format version, and what it holds."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from fairseq_ext.errors import InputError

FILE_NAME = "fairseq-ext.json"
FORMAT_VERSION = 1
WORDS_SUFFIX = ".words"  # of the files that give each piece its word's analysis


@dataclass
class Manifest:
    subword_models: dict[str, str]  # language -> file name
    # split -> "sentences", "blank" (dropped lines), "pieces.LANG" and "unknown.LANG"; and for an
    # annotated side "words.LANG", "known.LANG" (lemmas) and "unannotated.LANG" (sentences)
    splits: dict[str, dict[str, int]] = field(default_factory=dict)
    lexicons: dict[str, str] = field(default_factory=dict)  # language -> file name
    format_version: int = FORMAT_VERSION

    def save(self, folder: Path) -> None:
        (folder / FILE_NAME).write_text(json.dumps(asdict(self), indent=2) + "\n", "utf-8")

    def summary(self) -> str:
        """The counts, for people."""
        lines = []
        for split, figures in self.splits.items():
            dropped = f", {figures['blank']:,} blank ones dropped" * bool(figures["blank"])
            lines.append(f"{split}: {figures['sentences']:,} sentences{dropped}")
            for side in (s for s in self.subword_models if f"pieces.{s}" in figures):
                own = {
                    name.partition(".")[0]: n
                    for name, n in figures.items()
                    if name.partition(".")[2] == side
                }
                lines.append(f"  {side}: {own['pieces']:,} pieces, {own['unknown']:,} unknown")
                if words := own.get("words"):
                    lines[-1] += (
                        f"; {words:,} words, {own['known']:,} ({own['known'] / words:.1%}) with a"
                        f" known lemma, {words - own['known']:,} fall back to pieces"
                    )
                if own.get("unannotated"):
                    lines[-1] += f"; {own['unannotated']:,} sentences without annotation"
        return "\n".join(lines)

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
