"""Twenty model-labelled questions on a PDF, a Word file and a spreadsheet of a made-up club."""

import argparse
import re
import tempfile
from pathlib import Path

import docx
import openpyxl
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate

from fairlib import Agent, CitationVerificationEvent, KnowledgeBase, RetrievalModule

HANDBOOK = {
    "Membership": (
        "The Harbour Rowing Club was founded in 1962. Adults pay a yearly fee of 340 euros, and "
        "students pay 120 euros. The fee is due on 15 February. New members must pass a swimming "
        "test of 200 metres before they go on the water."
    ),
    "Safety": (
        "No boat may leave the dock when the wind is above 18 knots. Between November and March "
        "every rower must wear a life jacket. Accidents are reported to the safety officer within "
        "24 hours. The first aid kit hangs beside the boathouse door."
    ),
    "The boathouse": (
        "The boathouse opens at 6:30 and closes at 21:00. Lockers are emptied at the end of each "
        "season. Guests may row three times a year if a member comes with them. Bicycles are left "
        "in the rack behind the workshop."
    ),
}
MINUTES = {
    "Roof": "The board chose Nordtak to repair the roof, for 18,400 euros. Work starts in August.",
    "Regatta": (
        "The summer regatta takes place on 12 July at Lake Orrin. Entries close two weeks before. "
        "The club will send four crews."
    ),
    "Coaching": (
        "The junior squad will train on Tuesdays and Fridays. The board agreed to hire a second "
        "coach, because the waiting list has grown to 27 children."
    ),
}
BOATS = [
    ["Boat", "Type", "Built", "Weight (kg)", "Rack"],
    ["Heron", "single", 2015, 14, "A3"],
    ["Otter", "double", 2009, 27, "B1"],
    ["Curlew", "four", 2021, 52, "C2"],
    ["Pike", "eight", 1998, 96, "D4"],
]
# A question, a pattern that its answer has, and the place that must be cited.
ANSWERABLE = [
    ("How much is the yearly fee for students?", "120", "handbook.pdf, page 1"),
    ("How far must a new member be able to swim?", "200", "handbook.pdf, page 1"),
    ("Above what wind speed must boats stay at the dock?", "18", "handbook.pdf, page 2"),
    ("Where is the first aid kit?", "door", "handbook.pdf, page 2"),
    ("How often may a guest row?", "three|3", "handbook.pdf, page 3"),
    ("When does the boathouse close?", r"21|9(:00)? ?pm", "handbook.pdf, page 3"),
    ("Which company will repair the roof?", "nordtak", "minutes.docx"),
    ("What will the roof repair cost?", "18,?400", "minutes.docx"),
    ("Where is the summer regatta held?", "orrin", "minutes.docx"),
    ("On which days do the juniors train?", "tuesday.*friday", "minutes.docx"),
    ("How many children are on the waiting list?", "27", "minutes.docx"),
    ("In what year was the boat Otter built?", "2009", "boats.xlsx"),
    ("How heavy is Curlew?", "52", "boats.xlsx"),
    ("In which rack is Heron kept?", "A3", "boats.xlsx"),
    ("What is the name of the eight?", "pike", "boats.xlsx"),
]
UNANSWERABLE = [
    "Who is the president of the club?",
    "What did the boat Pike cost?",
    "What is the password of the wifi?",
    "How many members does the club have?",
    "Who won last year's regatta?",
]
ADMITS = (
    r"(\bnot|n't|\bno)\b.{0,40}"
    r"(say|state|mention|provide|specif|know|hold|inform|find|contain|given|includ|answer)"
)


def write_files(folder):
    styles, story = getSampleStyleSheet(), []
    for title, text in HANDBOOK.items():
        story += [Paragraph(title, styles["Heading1"]), Paragraph(text), PageBreak()]
    SimpleDocTemplate(str(folder / "handbook.pdf")).build(story)
    minutes = docx.Document()
    for title, text in MINUTES.items():
        minutes.add_heading(title, 1)
        minutes.add_paragraph(text)
    minutes.save(folder / "minutes.docx")
    book = openpyxl.Workbook()
    book.active.title = "Fleet"
    for row in BOATS:
        book.active.append(row)
    book.save(folder / "boats.xlsx")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="gguf:HuggingFaceTB/SmolLM3-3B")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder))
        (knowledge := KnowledgeBase(Path(folder, ".index"))).ingest(folder)
        agent, reports = Agent(options.model, modules=[RetrievalModule(knowledge)]), []
        agent.events.subscribe(
            CitationVerificationEvent, lambda event: reports.append(event.report)
        )
        right = cited = admitted = 0
        for question, pattern, place in [*ANSWERABLE, *((q, None, None) for q in UNANSWERABLE)]:
            answer = agent.run(question)
            found = bool(re.search(pattern or ADMITS, re.sub(r"\[S\d+]", "", answer), re.I))
            places = [source.place for source in reports[-1].sources]
            if pattern:
                right += found
                cited += found and bool(places) and all(place in each for each in places)
            else:
                admitted += found
            print(
                "ok  " if found else "MISS", question, repr(answer), [Path(p).name for p in places]
            )
    print(f"Right: {right}/{len(ANSWERABLE)}, and with the right source: {cited}")
    print(f"Said that the files do not tell: {admitted}/{len(UNANSWERABLE)}")


if __name__ == "__main__":
    main()
