import os
import stat
from pathlib import Path

import pytest

from fairlib import Agent, FactStore, InputError, save_agent_config
from fairlib.core.files import save_text, write_whole


def mode_of(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o400, 0o755, 0o666])
@pytest.mark.parametrize("write", [save_text, write_whole])
def test_a_rewritten_file_keeps_its_mode(write, mode):
    (path := Path("out")).write_text("old")
    path.chmod(mode)
    write(path, "new")
    assert (path.read_text(), mode_of(path)) == ("new", mode)
    assert not list(Path().glob(".*.draft"))


def test_facts_and_saved_agents_stay_private():
    agent, store = Agent("vllm:x"), FactStore("m")
    save_agent_config(agent, "agent.yaml")
    store.remember("I row")
    files = [Path("agent.yaml"), *Path("m").rglob("*.md")]
    for file in files:
        file.chmod(0o600)
    save_agent_config(agent, "agent.yaml")
    store.remember("I row", tags=["sport"])
    assert "sport" in files[1].read_text() and list(map(mode_of, files)) == [0o600, 0o600]


def test_a_link_is_followed_only_where_the_user_named_it():
    Path("real").write_text("old")
    Path("link").symlink_to("real")
    save_text("link", "new")
    assert Path("link").is_symlink() and Path("real").read_text() == "new"
    write_whole(Path("link"), "other")
    assert Path("real").read_text() == "new"


def test_a_pipe_is_written_to_and_a_folder_is_refused():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        save_text("pipe", "text")
        assert reader.read() == "text"
    with pytest.raises(InputError, match="directory"):
        save_text(".", "text")
