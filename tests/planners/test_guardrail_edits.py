"""A small model is led through an edit with the file tools."""

import pytest

from fairlib import Agent, Config, ToolsModule
from fairlib.planners.guardrails.old_texts import edit_schema, lines_before
from fairlib.testing import ScriptedModel, call
from tests.planners.guarded_model import Guarded, fields_of, held_to

OLD = "[backup]\nkeep_days = 7\nhour = 2\n"
READ = call("read_files", paths=["conf/backup.ini"])


@pytest.fixture
def file(tmp_path):
    (tmp_path / "conf").mkdir()
    (path := tmp_path / "conf" / "backup.ini").write_text(OLD)
    return path


def run(file, model, prompt, **keywords):
    Agent(model, modules=[ToolsModule(file.parents[1], auto_approve=True)], **keywords).run(prompt)
    return file.read_text()


def write(content, path="conf/backup.ini", append=False):
    return call("write_files", files=[{"path": path, "content": content, "append": append}])


def patch(old, new, **more):
    return call("apply_patch", path="conf/backup.ini", edits=[{"old": old, "new": new, **more}])


def test_a_change_is_found_read_and_patched_though_the_model_would_append(file):
    guess = write("days=30", "/etc/backup", append=True)
    replies = [guess, call("list_tree"), READ, patch("keep_days = 7", "keep_days = 30"), "Done."]
    model = Guarded(replies, edit="change")
    assert run(file, model, "Keep backups for 30 days.") == OLD.replace("7", "30")
    assert fields_of(model.requests[1]) == {}
    assert fields_of(model.requests[2])["paths"]["items"] == {"enum": ["conf/backup.ini"]}
    edits = fields_of(model.requests[3])["edits"]
    assert edits["items"]["properties"]["old"] == {"enum": OLD.splitlines()}
    assert edits["maxItems"] == 1


def test_of_two_equal_lines_only_the_one_meant_is_changed(file):
    file.write_text("[backup]\nhour = 2\n\n[report]\nhour = 2\n")
    narrow = patch("[report]\nhour = 2", "[report]\nhour = 5")
    model = Guarded(
        [READ, patch("hour = 2", "hour = 5"), narrow, "Done."], edit="change", write="2"
    )
    changed = run(file, model, "In conf/backup.ini, set the report's hour to 5.")
    assert changed == "[backup]\nhour = 2\n\n[report]\nhour = 5\n"
    assert fields_of(model.requests[-2])["edits"]["items"]["properties"] == {
        "old": {"enum": ["[report]\nhour = 2"]},
        "new": {"enum": ["[report]\nhour = 5"]},
    }


@pytest.mark.parametrize(
    ("old", "request_", "lead"),
    [
        ("port: 80", "Set the shop's port to 81.", "shop:\n  host: a\n  "),
        ("  port: 80", "Setz den Port vom Wiki auf 81.", "wiki:\n"),
        ("port: 80", "Set the port to 81.", None),
        ("port: 80", "Set the port of shop and wiki to 81.", None),
        ("host: a", "Set the shop's host to b.", None),
        ("port: 8", "Set the shop's port to 81.", None),
    ],
)
def test_the_lines_that_set_one_of_two_apart(old, request_, lead):
    lines = ["shop:", "  host: a", "  port: 80", "mail: off", "wiki:", "  port: 80"]
    assert lines_before(old, lines, request_) == lead


def test_a_heading_that_only_says_where_is_not_offered_for_a_patch():
    lines = ["[web]", "port = 80", "timeout = 30", "", "[db]", "port = 54", "timeout = 30"]
    edit = edit_schema(lines, "Change the db timeout to 60.", False)["properties"]
    assert edit == {"old": {"enum": ["timeout = 30"]}, "new": {"type": "string"}}
    assert "[db]" in edit_schema(lines, "Rename db to sql.", False)["properties"]["old"]["enum"]


def test_a_file_that_only_the_instructions_name_is_not_taken_for_the_one_meant(file):
    (notes := file.parents[1] / "AGENTS.md").write_text("Be brief.\n")
    wrong = call("apply_patch", path="AGENTS.md", edits=[{"old": "Be brief.", "new": "30"}])
    replies = [call("read_files", paths=["AGENTS.md"]), wrong, call("list_tree"), READ]
    model = Guarded([*replies, patch("keep_days = 7", "keep_days = 30"), "Done."], edit="change")
    assert "30" in run(file, model, "Keep things for 30 days.", instructions="See AGENTS.md.")
    assert notes.read_text() == "Be brief.\n"


def test_a_line_is_appended_though_the_model_would_overwrite(file):
    model = Guarded([write("zip = on"), write("zip = on", append=True), "Done."], edit="add")
    assert run(file, model, "Add zip = on to conf/backup.ini.") == f"{OLD}zip = on\n"
    assert held_to(model.requests[1]) == ["write_files"]


@pytest.mark.parametrize("above", ["", "\ufeff", "My costs\n\n", "My costs;\n;\n"])
def test_a_table_is_read_and_its_columns_are_named_before_a_row_is_added(file, above):
    (table := file.parents[1] / "Costs.CSV").write_text(f"{above}day;eur\nMon;2\n", "utf-8")
    blind, row = (write(text, "Costs.CSV", append=True) for text in ("3 on Tue", "Tue;3"))
    model = Guarded([blind, call("read_files", paths=["Costs.CSV"]), row, "Done."], edit="add")
    run(file, model, "Add 3 euros on Tue to Costs.CSV.")
    assert table.read_text("utf-8") == f"{above}day;eur\nMon;2\nTue;3\n"
    assert model.requests[2].messages[-1].content.endswith('Its form must be: "day;eur"')


def test_a_table_that_is_not_there_yet_is_begun(file):
    row = write("Tue;3\n", "new.csv", append=True)
    model = Guarded([row, call("read_files", paths=["new.csv"]), row, "Done."], edit="add")
    run(file, model, "Add 3 euros on Tue to new.csv.")
    assert (file.parents[1] / "new.csv").read_text() == "Tue;3\n"


def test_a_line_is_not_added_to_a_file_that_only_the_instructions_name(file):
    (notes := file.parents[1] / "AGENTS.md").write_text("Be brief.\n")
    replies = [write("zip = on", "AGENTS.md", True), call("list_tree")]
    model = Guarded([*replies, write("zip = on", append=True), "Done."], edit="add")
    assert "zip" in run(file, model, "Add zip = on to the backup.", instructions="See AGENTS.md.")
    assert notes.read_text() == "Be brief.\n"


@pytest.mark.parametrize("name", ["Makefile", "server.properties", "my notes.txt", ".flake8"])
def test_any_listed_file_may_be_the_one_meant(file, name):
    (file.parents[1] / name).write_text("players = 10\n")
    edit = call("apply_patch", path=name, edits=[{"old": "players = 10", "new": "players = 16"}])
    replies = [write("16", "/etc/game"), call("list_tree"), call("read_files", paths=[name])]
    model = Guarded([*replies, edit, "Done."], edit="change")
    run(file, model, "Allow 16 players.")
    assert name in fields_of(model.requests[2])["paths"]["items"]["enum"]
    assert (file.parents[1] / name).read_text() == "players = 16\n"


@pytest.mark.parametrize(
    ("old", "left"),
    [("keep_days = 7\n", "[backup]\nhour = 2\n"), ("\nhour = 2", "[backup]\nkeep_days = 7\n")],
)
def test_a_line_is_taken_out_though_the_model_would_delete_the_file(file, old, left):
    replies = [call("delete_path", path="conf/backup.ini"), READ, patch(old, ""), "Done."]
    model = Guarded(replies, edit="line")
    assert run(file, model, "Remove that row from conf/backup.ini.") == left
    assert old in fields_of(model.requests[2])["edits"]["items"]["properties"]["old"]["enum"]


@pytest.mark.parametrize(("order", "is_forced"), [(1.0, True), (0.6, False)])
def test_printing_the_new_text_is_no_edit_of_a_mentioned_file(file, order, is_forced):
    replies = ["Write keep_days = 30.", READ, patch("keep_days = 7", "keep_days = 30"), "Done."]
    model = Guarded(replies, edit="change", message={"order": order}, write="2")
    assert run(file, model, "Keep 30 days in @conf/backup.ini.") == OLD.replace("7", "30")
    assert ("response_schema" in model.requests[2].options) == is_forced


def test_it_can_be_disabled(file):
    model = Guarded([write("hour = 3", append=True), "Done."], edit="change")
    config = Config(guardrails={"disabled": ["edits"]})
    assert run(file, model, "Set the hour in conf/backup.ini to 3.", config=config).endswith(
        "2\nhour = 3\n"
    )


def test_a_file_is_not_appended_to_itself(file):
    replies = [write(f"{OLD}zip = on", append=True), write("zip = on", append=True), "Done."]
    assert run(file, Guarded(replies), "Add zip = on to conf/backup.ini.") == f"{OLD}zip = on\n"


def test_a_new_file_may_have_a_new_name_once_the_model_has_looked(file):
    note = write("hi", "note.txt")
    run(file, Guarded([note, call("list_tree"), READ, note, "Done."], edit="new"), "Save hi.")
    assert (file.parents[1] / "note.txt").read_text() == "hi"


def test_a_patch_can_replace_every_match(file):
    file.write_bytes(b"1,Roth\r\n2,Ott\r\n3,Roth\r\n")
    model = ScriptedModel([patch("Roth", "A\nB"), patch("Roth", "A\nB", all=True), "Done."])
    run(file, model, "Rename Roth.")
    assert "set all to true" in model.requests[1].messages[-1].content
    assert file.read_bytes() == b"1,A\r\nB\r\n2,Ott\r\n3,A\r\nB\r\n"


@pytest.mark.parametrize(
    ("anew", "left"),
    [
        ("backup\nkeep_days = 3\nhour = 2\n", OLD.replace("7", "30")),
        (OLD.replace("7", "3"), OLD.replace("7", "3")),
    ],
)
def test_a_patched_file_is_written_anew_only_if_one_line_changes(file, anew, left):
    replies = [READ, patch("keep_days = 7", "keep_days = 30"), write(anew), "Done."]
    assert (
        run(file, Guarded(replies, edit="change", write={}), "Keep less in conf/backup.ini.")
        == left
    )


def test_a_file_is_not_deleted_while_a_line_may_be_meant(file):
    replies = [call("delete_path", path="conf/backup.ini"), READ, patch("\nhour = 2", ""), "Done."]
    model = Guarded(replies, edit={"line": 0.4, "other": 0.6})
    assert "hour" not in run(file, model, "Quita la hora de conf/backup.ini.")


def test_a_path_may_be_given_as_a_name_and_a_folder(file):
    model = Guarded([write("hi", "conf/note.txt"), "Done."], edit="new")
    run(file, model, "Create note.txt in the folder conf, with hi in it.")
    assert file.with_name("note.txt").read_text() == "hi"


def test_a_listing_is_no_end_of_an_order_to_edit(file):
    replies = [call("list_tree"), "There is one file.", READ]
    model = Guarded([*replies, patch("keep_days = 7", "keep_days = 30"), "Done."], edit="change")
    assert run(file, model, "Keep backups for 30 days.") == OLD.replace("7", "30")
    assert held_to(model.requests[2]) == ["read_files"]


@pytest.mark.parametrize(
    ("request_", "has", "lacks"),
    [
        ("Rename reading to open.", "reading", None),
        ("Emma: reading becomes done.", "Emma,reading", "reading"),
    ],
)
def test_a_word_is_replaced_everywhere_only_if_no_line_is_singled_out(request_, has, lacks):
    lines = ["Dune,reading", "Emma,reading"]
    olds = edit_schema(lines, request_, False)["properties"]["old"]["enum"]
    assert has in olds and lacks not in olds
