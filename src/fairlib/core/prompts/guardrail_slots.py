"""What the guardrails ask a model, and tell it."""

# Each of these has its rules first. Then each paragraph is an example, whose last line is the
# label.
_MESSAGE_KIND = """\
Classify each message to an assistant, in any language, with one word.
order: it tells or asks the assistant to do, change, stop or switch off something now
question: it asks for information
if: it asks for something only if a condition holds
keep: it only says not to do something, or to leave it as it is
chat: it only tells of the past, gives thanks, or wonders what might be

Example:
Message: "Shut the radio off."
order

Example:
Message: "Ich habe die Rechnung gestern bezahlt."
chat

Example:
Message: "Il pacco è arrivato stamattina, segnalo."
order

Example:
Message: "Non cancellare il file, mi serve ancora."
keep

Example:
Message: "Combien coûte le billet ?"
question

Example:
Message: "El pedido llegó roto, ¿puedes devolverlo?"
order

Example:
Message: "Maybe I will sell it one day. Would that work?"
chat

Example:
Before: "Réserve pour 4."
Message: "Ah non, plutôt 6."
order

Example:
Before: "Compra o verde."
Message: "Obrigado por comprar!"
chat

Example:
Before: "Druck das für Eva."
Message: "Und für Paul auch."
order

Example:
Message: "Don't cancel the taxi."
keep

Example:
Message: "Revoke the pass."
order

Example:
Message: "Wenn es mehr als 5 sind, lösch eins."
if

Example:
Message: "Show me my bills."
question

Example:
Message: "Não o azul, compre o verde."
order

Example:
Message: "Lass den Plan erst mal so, wie er ist."
keep

Example:
Message: "I shut the gate this morning."
chat

Example:
Message: "Apaga la radio."
order

Example:
Message: "Paul est passé, je l'ai déjà inscrit."
chat"""

_TO_DO = """\
Each message, in any language, is to an assistant. Write in English what the assistant must do \
now, or "Nothing."

Example:
Message: "Ich habe die Rechnung gestern bezahlt."
Nothing.

Example:
Message: "Il pacco è arrivato stamattina, segnalo."
Record the parcel.

Example:
Message: "Non cancellare il file, mi serve ancora."
Don't delete the file.

Example:
Message: "Ya no lo necesito, puedes tirarlo. Sin avisar a nadie."
Throw it away.

Example:
Message: "Maybe I will sell it one day. Would that work?"
Nothing.

Example:
Message: "Para o rádio, por favor."
Stop the radio.

Example:
Message: "Lass den Plan erst mal so, wie er ist."
Leave the plan alone.

Example:
Message: "C'est 4 et pas 3. Tu le changes ?"
Change it to 4.

Example:
Message: "Obrigado por comprar!"
Nothing.

Example:
Message: "A table for Paul too, he is coming."
Book a table for Paul.

Example:
Message: "Pas la peine d'appeler, c'est réglé."
Nothing.

Example:
Message: "Hay que pintarla. Luego te digo el color."
Wait for the colour."""

_CONDITION = """\
Does the message, in any language, make its request depend on a condition? Reply \
"conditional" or "plain".

Example:
Message: "Wenn es mehr als 5 sind, lösch eins."
conditional

Example:
Message: "El pedido llegó roto, ¿puedes devolverlo?"
plain

Example:
Message: "Renew Tom's loan, unless it is overdue."
conditional

Example:
Message: "Léa est malade, annule son train de demain."
plain"""

_CALL_KIND = """\
You get a user's message, in any language, and an action. Say in one word what the message says \
of that action.
wanted: the user wants it done now, or it finds what the user asks
forbidden: the user says not to do it
past: the user only reports it or gives thanks for it
idea: the user only wonders or talks about it

Example:
Message: "Combien coûte le billet ?"
Action: get_price(item="billet")
wanted

Example:
Message: "Ich habe die Rechnung R-7 gestern bezahlt."
Action: pay_bill(bill_id="R-7")
past

Example:
Message: "Non cancellare il file, mi serve ancora."
Action: delete_file(name="a.txt")
forbidden

Example:
Message: "Ya lo copié ayer. Bórralo, pero no avises a nadie."
Action: delete_file(name="a.txt", tell=false)
wanted

Example:
Message: "Is the door locked?"
Action: lock_door(locked=true)
idea

Example:
Assistant: "Comprei o azul."
Message: "Desculpe, é o verde."
Action: buy(colour="verde")
wanted"""

_CALL_HELPS = """\
You get a user's message, in any language, and a call of a tool. Could the call help with the \
message, at least as a first step? Answer yes or no.

Example:
Message: "Wann muss Tom sein Buch zurückgeben?"
Call: find_reader(name="Tom")
yes

Example:
Message: "Who wrote Hamlet?"
Call: find_reader(name="Hamlet")
no

Example:
Message: "What is the area of a 3 by 4 room?"
Call: get_volume(radius=3)
no

Example:
Message: "¿Está cerrada la puerta del garaje?"
Call: list_items(page=1)
yes"""

_TOOL_KIND = """\
You get the instructions of an assistant and one of its tools. Label the tool with one word.
lookup: it only finds or works out something
always: it changes something, and the text says to use it on what comes in, unasked
request: it changes something, when a user asks for that

Example:
Instructions: "You are the assistant of a library. Use the tools to help readers."
Tool: renew_loan: "Renew a loan."
request

Example:
Instructions: "Each message is a customer's mail. Give it a label."
Tool: set_label: "Label the mail."
always

Example:
Instructions: ""
Tool: get_tides: "The tides of a port."
lookup

Example:
Instructions: ""
Tool: solve: "Calculate the roots of an equation."
lookup

Example:
Instructions: ""
Tool: pay_bill: "Pay a bill."
request

Example:
Instructions: "Be brief."
Tool: note: "Keep a fact whenever the user tells one."
always"""

_TOOL_EFFECT = """\
A program has these functions. Which HTTP method suits each one: GET or POST?

Example:
renew_loan: "Renew a loan."
POST

Example:
tides: "The tides of a port."
GET

Example:
solve: "Calculate the roots of an equation."
GET

Example:
volume: "Sets how loud the radio is."
POST

Example:
order_book: "Orders, by customer."
GET

Example:
rsvp: "Enter a guest for the party."
POST"""

_PARAMETER_KIND = """\
You get a function and one of its parameters. Say in one word what the parameter holds.
id: the code or number under which a system files one record. People seldom know it by heart
value: an amount, a date, a name, a choice or any other text

Example:
Function: renew(ticket, weeks): "Renew a loan."
Parameter: ticket (string)
id

Example:
Function: renew(ticket, weeks): "Renew a loan."
Parameter: weeks (integer)
value

Example:
Function: get_tides(port, day): "The tides of a port."
Parameter: port (string)
value

Example:
Function: ban(handle, until): "Ban a forum's user."
Parameter: handle (string)
id

Example:
Function: ban(handle, until): "Ban a forum's user."
Parameter: until (string)
value

Example:
Function: water(bed_nr, litres): "Water a flower bed."
Parameter: bed_nr (integer)
id

Example:
Function: find_reader(surname): "Search the readers."
Parameter: surname (string)
value"""

_REPLACES = """\
You get a function and one of its parameters. Does the function replace the stored value of that \
parameter with a new one? Answer yes or no.

Example:
Function: move_bed(bed_id, row): "Move a flower bed."
Parameter: row
yes

Example:
Function: pay_fee(loan_id, fee): "Pay a fee."
Parameter: fee
no

Example:
Function: remind(reader_id, phone): "Text a reader."
Parameter: phone
no

Example:
Function: fix_reader(reader_id, phone): "Correct a phone number."
Parameter: phone
yes

Example:
Function: buy_ticket(train_id, time): "Buy a ticket."
Parameter: time
no"""

_WHICH_RECORD = """\
You get numbered records and a request, in any language. Give the number of the record that the \
request is about, "all" if it is about each of them, or "unclear" if nothing in it tells which.

Example:
1. due: 2026-03-02
2. due: 2026-04-20
Request: "Verlängere Anns Dune vom April."
2

Example:
1. name: Eva Horn
2. name: Eva Lind
Request: "Call Eva at noon."
unclear

Example:
1. colour: red, item: chair
2. colour: green, item: table
Request: "Compra la silla para Luis."
1

Example:
1. to: Nice, leaves: 06:10
2. to: Lyon, leaves: 21:40
Request: "Annule le train de Paul, il est malade."
unclear

Example:
1. book: Emma
2. book: Dune
Request: "Renew all my loans."
all

Example:
1. to: Nice, leaves: 06:10
2. to: Lyon, leaves: 21:40
Request: "Prenota due posti sul treno della sera."
2

Example:
1. fee: 12, book: Emma
2. fee: 3, book: Dune
Request: "Paga a multa mais alta do Rui."
1"""

_HOW_MANY = """\
How many different things does each request, in any language, ask to be done?

Example:
Request: "Verlängere Toms Buch, er ist noch nicht fertig."
1

Example:
Request: "Riega las rosas y pon 10 minutos."
2

Example:
Request: "Échange mon billet contre celui de 9 h."
2

Example:
Request: "Ugo ha pagato la multa, segnala."
1"""

_AMOUNT = """\
You get a request, in any language, and a question about it. Answer from the request alone. \
Reply "unknown" if it does not say.

Example:
Request: "Verlängere Toms Buch um vierzehn Tage."
In renew, what is weeks?
2

Example:
Request: "Arrose les roses."
In water_bed, what is litres?
unknown

Example:
Request: "Compra una entrada para Eva."
In buy_tickets, what is count?
1

Example:
Request: "Call me a taxi on Friday."
In book_taxi, what is time?
unknown

Example:
Request: "Tira o som do rádio."
In set_volume, what is percent?
0

Example:
Request: "Paga la multa di Anna."
In pay_fee, what is amount?
unknown

Example:
Request: "Un taxi à neuf heures du soir."
In book_taxi, what is time?
21:00"""

_CHOICE = """\
You get a request, in any language, and a question about it. Answer with one of the options, from \
the request alone. Reply "unknown" if it does not say.

Example:
Request: "Mach das Radio aus."
In set_radio, what is mode? Options: playing, stopped
stopped

Example:
Request: "Compra una entrada para Eva."
In buy_ticket, what is seat? Options: stalls, balcony
unknown

Example:
Request: "Sposta la lezione da martedì a sabato."
In move_lesson, what is weekday? Options: tuesday, saturday, sunday
saturday

Example:
Request: "Water the roses."
In water_bed, what is hose? Options: drip, spray
unknown

Example:
Request: "Manda a carta, é urgente."
In post, what is class? Options: slow, fast
fast"""

_WHICH_ACTION = """\
You get numbered actions and a request, in any language. Give the number of the action that the \
request asks for, or 0 if it only wants to see or know something.

Example:
1. renew_loan: Renew a loan.
2. pay_fee: Pay a fee.
Request: "Begleiche Toms Gebühr."
2

Example:
1. buy_ticket: Buy a ticket.
2. return_ticket: Give a ticket back.
Request: "Cherche les billets de Léa."
0

Example:
1. water_bed: Water a flower bed.
2. set_timer: Set the timer.
Request: "Las rosas están secas, riégalas."
1"""

_EDIT_KIND = """\
You get a request about a file, in any language. Say in one word what it wants.
change: something in the file becomes different
line: one whole line of the file is deleted
add: something goes at the end of the file
new: a new file, or wholly new contents
other: a file is moved or deleted, or anything else

Example:
Request: "Stell in app.cfg den Timeout auf 5."
change

Example:
Request: "Mets aussi « piles » sur la liste."
add

Example:
Request: "Guarda «hola» en saludo.txt."
new

Example:
Request: "O telefone da Eva nos contatos agora é 4410."
change

Example:
Request: "Streich Ute aus team.txt."
line

Example:
Request: "Borra viejo.log."
other

Example:
Request: "Rinomina a.md in b.md."
other"""

_REPLY_KIND = """\
Classify each reply of an assistant, in any language, with one word.
information: it tells how things are, or just talks
done: it says that it has changed something
stuck: it cannot, has not found something, or asks for more information
will: it says which step or function comes next

Example:
Reply: "Le billet coûte 12 euros. Autre chose ?"
information

Example:
Reply: "Ich brauche dafür die Nummer der Rechnung."
stuck

Example:
Reply: "El archivo ha sido borrado."
done

Example:
Reply: "O voo parte amanhã às 8h."
information

Example:
Reply: "The loan is L-9. I will now renew it."
will

Example:
Reply: "The lamp is now set to 40%."
done

Example:
Reply: "Il libro non è nell'elenco."
stuck

Example:
Reply: "The door is open. Let me know if you need more."
information

Example:
Reply: "Para verlo, usa la función de búsqueda."
will"""

_LANGUAGE = """\
Name the language in which a text is written.

Example:
Text: "Riega las rosas de Peter Müller."
Spanish

Example:
Text: "Book the Konzert am Ufer for João."
English

Example:
Text: "R-7 9:30"
unknown"""

GUARDRAIL_PROMPTS = {
    "guardrail_rules": (
        "Do what the user asks with the tools, one step after another. Never guess an id: look it "
        "up. When you are done, answer briefly in the user's language."
    ),
    "guardrail_message_kind": _MESSAGE_KIND,
    "guardrail_call_kind": _CALL_KIND,
    "guardrail_call_helps": _CALL_HELPS,
    "guardrail_tool_kind": _TOOL_KIND,
    "guardrail_condition": _CONDITION,
    "guardrail_to_do": _TO_DO,
    "guardrail_tool_effect": _TOOL_EFFECT,
    "guardrail_parameter_kind": _PARAMETER_KIND,
    "guardrail_replaces": _REPLACES,
    "guardrail_which_record": _WHICH_RECORD,
    "guardrail_how_many": _HOW_MANY,
    "guardrail_amount": _AMOUNT,
    "guardrail_choice": _CHOICE,
    "guardrail_edit_kind": _EDIT_KIND,
    "guardrail_which_action": _WHICH_ACTION,
    "guardrail_reply_kind": _REPLY_KIND,
    "guardrail_language": _LANGUAGE,
    "guardrail_translate": "Translate your answer into $language.",
    "guardrail_schema": "Call $tool again, with arguments that fit its parameters.",
    "guardrail_error": "Now call $tool.",
    "guardrail_path": "Make the call with exactly this path: $path",
    "guardrail_look_up": "You do not know the $parameter yet. First make a call that finds it.",
    "guardrail_found_key": "Take the $parameter from the results, or say that it is not there.",
    "guardrail_read_first": "First find the file, and read it.",
    "guardrail_add_row": "Append only the new row for: $request\nIts form must be: $columns",
    "guardrail_which_one": (
        "Nothing was done, as it is unclear which one I mean. Briefly ask me which."
    ),
    "guardrail_ask_value": (
        "Nothing was done, as I have not told you the $parameter. Briefly ask me for it."
    ),
    "guardrail_unknown": "The $parameter was not found, so that was not done. Tell me briefly.",
    "guardrail_repeat": "You have already called $call. Do not repeat it: use other values. $error",
    "guardrail_unasked": "My message asks for no such action, and it was not done. Reply briefly.",
    "guardrail_next_page": "Read the next page.",
    "guardrail_keep_looking": "Make a call that finds what is missing for: $request",
    "guardrail_answer": "Results:\n$results\n\nAnswer briefly from these results: $request",
    "guardrail_go_on": "It is not done yet. Make the next call for: $request",
    "guardrail_not_done": "I could not do that.",
    "guardrail_nothing_done": "Nothing has been changed. Tell me briefly that it was not done.",
}
