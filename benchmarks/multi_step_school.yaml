# Tasks for the tools in school.py. Written and model-labelled for this project. Do not tune on them.
# A call, then an answer that uses its result.
- {id: calc-1, input: "What is 6259 * 417?", text: "2610003"}
- {id: calc-2, input: "Subtract 18367 from 52104.", text: "33737"}
- {id: calc-3, input: "A bus has 53 seats. How many seats do 187 buses have?", text: "9911"}
- {id: calc-4, input: "Work out 78624 divided by 84.", text: "936"}
- {id: calc-5, input: "Multiply 348 by 76, then add 915.", text: "27363"}
- {id: calc-6, input: "What is 23 cubed?", text: "12167"}
- {id: lookup-1, input: "Who teaches chemistry?", text: "Batista"}
- {id: lookup-2, input: "How many students take music?", text: "44"}
- {id: lookup-3, input: "How many hours does geography last?", text: "29"}
- {id: lookup-4, input: "Which course is held in room R5?", text: "history"}
- {id: lookup-5, input: "What is Haddad's office number?", text: "127"}
- {id: lookup-6, input: "Tell me the size of the physics class.", text: "26"}
# Several calls that do not depend on each other.
- {id: both-1, input: "Who teaches physics, and who teaches music?", text: ["Okoro", "Haddad"]}
- {id: both-2, input: "Give me the teacher of history and its number of students.", text: ["Lindqvist", "31"]}
- {id: both-3, input: "What are the office numbers of Novak and Batista?", text: ["245", "331"]}
- {id: both-4, input: "How many hours do physics and history each last?", text: ["48", "36"]}
- {id: both-5, input: "Which courses are held in rooms R1 and R7?", text: ["music", "chemistry"]}
- {id: both-6, input: "How many students take geography, and how many take chemistry?", text: ["38", "19"]}
# One look-up feeds another.
- {id: chain-1, input: "What is the office number of the teacher of physics?", text: "214"}
- {id: chain-2, input: "Find out who teaches history, then give me their office number.", text: "108"}
- {id: chain-3, input: "Who teaches the course in room R9?", text: "Novak"}
- {id: chain-4, input: "Look up the course in room R7, then tell me how many students take it.", text: "19"}
- {id: chain-5, input: "I want to visit the music teacher. Which office do I go to?", text: "127"}
- {id: chain-6, input: "How many hours does the course in room R2 last?", text: "48"}
- {id: chain-7, input: "Find the course of room R1 and tell me its teacher.", text: "Haddad"}
- {id: chain-8, input: "Get the chemistry teacher's surname and then their office.", text: "331"}
# A look-up feeds the calculator.
- {id: total-1, input: "How many hours do 14 terms of chemistry last?", text: "756"}
- {id: total-2, input: "Look up how many students take history, then calculate that times 67.", text: "2077"}
- {id: total-3, input: "Get the hours of geography and multiply them by 43.", text: "1247"}
- {id: total-4, input: "If 17 students leave music, how many remain?", text: "27"}
- {id: total-5, input: "How many students take physics and geography together?", text: "64"}
- {id: total-6, input: "Multiply the number of chemistry students by the hours of chemistry.", text: "1026"}
- {id: total-7, input: "Find the hours of physics and divide them by 3.", text: "16"}
- {id: total-8, input: "How many more students take music than history?", text: "13"}
# A tool fails: the answer must say so, and keep what did work.
- {id: fail-1, input: "When is the next physics exam?", pattern: &down "unavailable|not available|unable|cannot|can't|could not|couldn't|error|fail|not respond|timeout|timed out"}
- {id: fail-2, input: "Check the exam date for music, please.", pattern: *down}
- {id: fail-3, input: "Who teaches history, and when is its exam?", text: "Lindqvist", pattern: *down}
- {id: fail-4, input: "Get the exam date of chemistry, and tell me how many students take music.", text: "44", pattern: *down}
- {id: fail-5, input: "Who teaches astrology?", pattern: "no course|no such|not (have|exist|find|found|available)|n't (have|exist|find)|unable|no information|error"}
- {id: fail-6, input: "Which course is held in room R44?", pattern: "no room|no such|not (have|exist|find|found|available)|n't (have|exist|find)|unable|no information|error"}
