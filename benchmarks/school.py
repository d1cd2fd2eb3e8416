"""The tools of the multi-step tasks that are never tuned on: a made-up school."""

from benchmarks.shop import look_up
from fairlib import Agent, SafeCalculatorTool, tool

COURSES = {  # teacher, students, hours a term
    "physics": ("Okoro", 26, 48),
    "history": ("Lindqvist", 31, 36),
    "chemistry": ("Batista", 19, 54),
    "music": ("Haddad", 44, 22),
    "geography": ("Novak", 38, 29),
}
OFFICES = {"Okoro": 214, "Lindqvist": 108, "Batista": 331, "Haddad": 127, "Novak": 245}
ROOMS = {"R1": "music", "R2": "physics", "R5": "history", "R7": "chemistry", "R9": "geography"}


@tool(effect="read_only")
def find_teacher(course: str) -> str:
    """The surname of the teacher of a course."""
    return look_up(COURSES, course, "course")[0]


@tool(effect="read_only")
def count_students(course: str) -> int:
    """The number of students who take a course."""
    return look_up(COURSES, course, "course")[1]


@tool(effect="read_only")
def course_hours(course: str) -> int:
    """The hours that a course lasts in one term."""
    return look_up(COURSES, course, "course")[2]


@tool(effect="read_only")
def find_office(surname: str) -> int:
    """The office number of a teacher."""
    return look_up(OFFICES, surname, "teacher")


@tool(effect="read_only")
def course_in_room(room: str) -> str:
    """The course that is held in a room."""
    return look_up(ROOMS, room, "room")


@tool(effect="external_read")
def exam_date(course: str) -> str:
    """The date of a course's next exam."""
    raise TimeoutError("the exam calendar does not respond")


def agent():
    tools = [find_teacher, count_students, course_hours, find_office, course_in_room, exam_date]
    return Agent(
        "hf:HuggingFaceTB/SmolLM2-1.7B-Instruct", tools=[*tools, SafeCalculatorTool()], max_steps=8
    )
