"""The submit commands that put a job into a container. Only a trial accepts them."""

from __future__ import annotations

from typing import Final

from matchmaker.config import split_words, unquote
from matchmaker.scheduler.model import VANILLA
from matchmaker.scheduler.submit.commands import Commands, JobAttrs
from matchmaker.scheduler.submit.execution_commands import LOCAL, universe_name, universe_of

_PULLED_BY_THE_SLOT: Final = ("docker://", "oras://")


def container_kind(commands: Commands) -> str | None:
    """Return `docker` or `container` for a job of that universe. An image alone makes it the second."""
    if (name := universe_name(commands)) in ("docker", "container"):
        return name
    has_image = _image(commands, "docker_image") or _image(commands, "container_image")
    return "container" if has_image and universe_of(commands) in (VANILLA, LOCAL) else None


def container_attrs(commands: Commands) -> JobAttrs:
    if (kind := container_kind(commands)) is None:
        return {}
    docker_image, image = _image(commands, "docker_image"), _image(commands, "container_image")
    if image and (docker_image or kind == "docker"):
        raise commands.error("container_image", "goes with neither docker_image nor universe = docker")
    if not image and not docker_image:
        raise commands.lack("universe", f"= {kind} needs a {kind}_image", wanted=f"{kind}_image")
    if kind == "docker":
        return {"WantDocker": True, "DockerImage": docker_image}
    if docker_image:
        return {"WantContainer": True, "WantDockerImage": True, "DockerImage": docker_image}
    form = (
        "DockerImage" if image.startswith("docker:") else "SIF" if image.endswith(".sif") else "SandboxImage"
    )
    attrs: JobAttrs = {"WantContainer": True, f"Want{form}": True}
    if _is_transferred(image, commands):
        scheme, colon, _ = image.partition(":")
        name, source = image.removesuffix("/").rpartition("/")[2], scheme if colon else "cedar"
        return attrs | {
            "ContainerImage": name,
            "ContainerImageFullPath": image,
            "ContainerImageSource": source,
        }
    source = image.partition(":")[0] if image.startswith(_PULLED_BY_THE_SLOT) else "local"
    return attrs | {"ContainerImage": image, "ContainerImageSource": source}


def input_images(commands: Commands) -> list[str]:
    """Return the job's image if that counts among its input files, and otherwise nothing."""
    if not (image := _image(commands, "container_image")):
        return []
    is_input = container_kind(commands) and _is_transferred(image, commands)
    return [image] if is_input and not commands.boolean("container_is_common") else []


def _image(commands: Commands, command: str) -> str:
    return unquote(commands.text(command) or "")


def _is_transferred(image: str, commands: Commands) -> bool:
    shared = split_words(commands.submitter.knob("CONTAINER_SHARED_FS"))
    is_in_reach = image.startswith((*_PULLED_BY_THE_SLOT, *shared))
    return not is_in_reach and commands.boolean("transfer_container", default=True)
