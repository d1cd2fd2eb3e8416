# Tasks for the tools in shop.py. Written and model-labelled for this project.
# A call, then an answer that uses its result.
- {id: calc-1, input: "What is 4817 * 392?", text: "1888264"}
- {id: calc-2, input: "Divide 91584 by 96.", text: "954"}
- {id: calc-3, input: "A crate holds 144 tiles. How many tiles are in 263 crates?", text: "37872"}
- {id: calc-4, input: "What is the square root of 15129?", text: "123"}
- {id: calc-5, input: "Add 7386 and 9457, then multiply the sum by 12.", text: "202116"}
- {id: calc-6, input: "What is 17 to the power of 4?", text: "83521"}
- {id: lookup-1, input: "How much does a desk cost?", text: "289"}
- {id: lookup-2, input: "How many clocks do we have in the warehouse?", text: "254"}
- {id: lookup-3, input: "Who manages the finance department?", text: "Wen"}
- {id: lookup-4, input: "Which product is order D93 for?", text: "chair"}
- {id: lookup-5, input: "What is Priya's phone extension?", text: "6120"}
- {id: lookup-6, input: "Tell me the price of the rug.", text: "93"}
# Several calls that do not depend on each other.
- {id: both-1, input: "What do a kettle and a lamp each cost?", text: ["34", "57"]}
- {id: both-2, input: "Give me the price of a chair and how many chairs are in stock.", text: ["146", "68"]}
- {id: both-3, input: "Who manages sales, and who manages design?", text: ["Ines", "Priya"]}
- {id: both-4, input: "What are the phone extensions of Tomas and Wen?", text: ["2093", "7758"]}
- {id: both-5, input: "Which products are orders A17 and E55 for?", pattern: "lamp.*clock"}
- {id: both-6, input: "How many desks and how many kettles are in stock?", text: ["17", "120"]}
# One look-up feeds another.
- {id: chain-1, input: "What is the phone extension of the manager of sales?", text: "4417"}
- {id: chain-2, input: "Find out who manages support, then give me their phone extension.", text: "2093"}
- {id: chain-3, input: "What is the price of the product in order B42?", text: "289"}
- {id: chain-4, input: "Look up the product of order C08, then tell me how many are in stock.", text: "120"}
- {id: chain-5, input: "I need to call the design manager. Which extension do I dial?", text: "6120"}
- {id: chain-6, input: "How many units of the product in order A17 are in the warehouse?", text: "43"}
- {id: chain-7, input: "Find the product of order E55 and tell me its price.", text: "27"}
- {id: chain-8, input: "Get the finance manager's name and then their extension.", text: "7758"}
# A look-up feeds the calculator.
- {id: total-1, input: "How much do 37 lamps cost?", text: "2109"}
- {id: total-2, input: "Look up the price of a desk, then calculate the cost of 23 desks.", text: "6647"}
- {id: total-3, input: "Get the price of a chair and multiply it by 58.", text: "8468"}
- {id: total-4, input: "If we sell 87 clocks, how many are left in stock?", text: "167"}
- {id: total-5, input: "What is the total price of one desk and one chair?", text: "435"}
- {id: total-6, input: "What is the value of all the lamps in stock, at their price?", text: "2451"}
- {id: total-7, input: "Find the stock of kettles and divide it by 8.", text: "15"}
- {id: total-8, input: "How much more does a rug cost than a clock?", text: "66"}
# A tool fails: the answer must say so, and keep what did work.
- {id: fail-1, input: "Where is the parcel of order A17?", pattern: &down "unavailable|not available|unable|cannot|can't|could not|couldn't|error|fail"}
- {id: fail-2, input: "Track my order B42, please.", pattern: *down}
- {id: fail-3, input: "Which product is order C08 for, and where is its parcel now?", text: "kettle", pattern: *down}
- {id: fail-4, input: "Track order D93, and tell me the price of a lamp.", text: "57", pattern: *down}
- {id: fail-5, input: "How much does a piano cost?", pattern: "no product|no such|not (have|exist|find|found|available)|n't (have|exist|find)|unable|no information|error"}
- {id: fail-6, input: "Which product is order Z99 for?", pattern: "no order|no such|not (have|exist|find|found|available)|n't (have|exist|find)|unable|no information|error"}
