"""Each program in a folder is tested in the sandbox, reviewed twice, and scored by a rubric.

A small model gives valid grades, and fair ones take a model of about 7B or more.
"""

import asyncio
import re

from committee import grade_folder, parse_options, review

from fairlib import CodeExecutionTool, GradeCodeFromRubricTool

options = parse_options(__doc__, "code", "tests")


async def grade(code, rubric):
    given = {"student_code": code, "test_code": options.tests.read_text("utf-8-sig")}
    tested, style, logic = await asyncio.gather(
        CodeExecutionTool().invoke(given),
        review(options.model, "Review this code's names and structure.", code=code),
        review(options.model, "Look for mistakes in this code's logic.", code=code),
    )
    print(*re.findall(r"\d+ (?:passed|failed|error)", tested.result))
    reviews = {
        "test_results": tested.result[-1500:],
        "static_analysis": style,
        "logic_review": logic,
    }
    return await GradeCodeFromRubricTool(options.model).invoke(
        {"rubric": rubric, "code": code, **reviews}
    )


asyncio.run(grade_folder(options, grade))
