"""Three reviewers read each essay in a folder, and a grader scores it by a rubric.

A small model gives valid grades, and fair ones take a model of about 7B or more.
"""

import asyncio

from committee import grade_folder, parse_options, review

from fairlib import GradeEssayFromRubricTool

DUTIES = {
    "content_feedback": "Review this essay's argument and evidence.",
    "style_feedback": "Review this essay's clarity and grammar.",
    "fact_check_results": "List any claims in this essay that look false.",
}
options = parse_options(__doc__, "essays")


async def grade(essay, rubric):
    reviews = await asyncio.gather(
        *(review(options.model, d, essay=essay) for d in DUTIES.values())
    )
    given = {"rubric": rubric, "essay": essay, **dict(zip(DUTIES, reviews, strict=True))}
    return await GradeEssayFromRubricTool(options.model).invoke(given)


asyncio.run(grade_folder(options, grade))
