"""Maps a working directory to its project's space. It reads git's files, because running git is slower."""

import hashlib
import os
import re
from pathlib import Path

_REPOSITORY_MARKERS = (".hg", ".jj", ".svn")
_MANIFESTS = ("pyproject.toml", "package.json", "Cargo.toml", "go.mod", "pom.xml", "Gemfile", "composer.json")


def compute_project_space(directory: Path) -> str:
    """Returns a name such as `project:shop-1a2b3c4d5e`. The digest separates projects of the same name."""
    root = _find_project_root(directory.resolve())
    name = re.sub(r"[^\w.-]+", "-", root.name)[:60]
    return f"project:{name}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:10]}"


def _find_project_root(directory: Path) -> Path:
    """Returns the main worktree, else the nearest directory with a manifest, else `directory`."""
    # A dotfiles repository in the home directory must not merge the projects below it.
    home = Path.home().resolve()
    ancestors = [path for path in (directory, *directory.parents) if not home.is_relative_to(path)]
    for ancestor in ancestors:
        if git_directory := _find_common_git_directory(ancestor / ".git"):
            return git_directory.parent if git_directory.name == ".git" else git_directory
    for markers in (_REPOSITORY_MARKERS, _MANIFESTS):
        for ancestor in ancestors:
            if any((ancestor / marker).exists() for marker in markers):
                return ancestor
    return directory


def _find_common_git_directory(entry: Path) -> Path | None:
    """Returns the directory that all worktrees share, or None for a submodule or a plain directory."""
    if not entry.is_file():
        return entry.resolve() if entry.is_dir() else None
    git_directory = _resolve_pointer(entry)
    if (git_directory / "commondir").is_file():
        return _resolve_pointer(git_directory / "commondir")
    is_submodule = any(
        parent.name == "modules" and (parent.parent / "HEAD").is_file() for parent in git_directory.parents
    )
    return None if is_submodule else git_directory


def _resolve_pointer(file: Path) -> Path:
    return (file.parent / os.fsdecode(file.read_bytes()).removeprefix("gitdir: ").rstrip("\r\n")).resolve()
