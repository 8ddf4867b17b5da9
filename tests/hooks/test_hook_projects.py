"""The mapping from a working directory to a project's space, with real repositories."""

import subprocess

from pgmind.integrations.hooks.projects import compute_project_space


def run_git(directory, *arguments):
    options = [
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "protocol.file.allow=always",
    ]
    subprocess.run(["git", *options, "-C", directory, *arguments], check=True, capture_output=True)


def create_directory(directory):
    directory.mkdir(parents=True)
    return directory


def create_repository(directory):
    run_git(create_directory(directory), "init")
    run_git(directory, "commit", "--allow-empty", "--no-gpg-sign", "-m", "Start")
    return directory


def test_worktrees_subdirectories_submodules_and_links_share_a_space(tmp_path, run_hooks_command):
    shop = create_repository(tmp_path / "shop")
    run_git(shop, "worktree", "add", tmp_path / "feature")
    run_git(shop, "submodule", "add", create_repository(tmp_path / "library"), "vendor")
    (tmp_path / "link").symlink_to(shop)
    subdirectory = create_directory(tmp_path / "feature" / "web")
    (subdirectory / "package.json").touch()
    directories = [shop, tmp_path / "feature", subdirectory, shop / "vendor", tmp_path / "link"]
    (space,) = set(map(compute_project_space, directories))
    assert space.startswith("project:shop-")
    assert run_hooks_command("space", subdirectory).stdout == f"{space}\n"


def test_projects_of_one_name_or_below_a_dotfiles_repository_have_separate_spaces(tmp_path):
    home = create_repository(tmp_path / "user")
    directories = [
        home,
        create_repository(home / "acme" / "api"),
        create_repository(home / "globex" / "api"),
        create_directory(home / "notes"),
        create_directory(home / "thesis"),
    ]
    assert len(set(map(compute_project_space, directories))) == len(directories)


def test_without_a_repository_the_manifest_marks_the_project(tmp_path):
    subdirectory = create_directory(tmp_path / "tool" / "src")
    (tmp_path / "tool" / "pyproject.toml").touch()
    space = compute_project_space(subdirectory)
    assert space == compute_project_space(tmp_path / "tool")
    run_git(tmp_path / "tool", "init")
    assert compute_project_space(subdirectory) == space
