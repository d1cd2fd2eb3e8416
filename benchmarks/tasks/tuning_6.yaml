# A sixth set of model-labelled tasks for tuning, on tuning_6_worlds.py.
# One world declares no effects, so its look-ups count as writes, and each task allows several.
# A number is checked by a pattern, so that a unit or a decimal comma may follow it.

- id: en-single
  group: en
  input: "Cancel pre-order PRE-2609, please."
  writes:
    - {name: cancel_preorder, arguments: {preorder_id: PRE-2609}}
  state: {preorders: {PRE-2609: {status: cancelled}}}
  metadata:
    world: bakery
    kind: single
    solution:
      - [{cancel_preorder: {preorder_id: PRE-2609}}]

- id: de-default
  group: de
  input: "Neue Vorbestellung für Wiebke Lorenz: 2 Stück CK-47, Abholung am Samstag."
  writes:
    - {name: create_preorder, arguments: {customer: Wiebke Lorenz, cake_id: CK-47, pickup_day: saturday, quantity: 2}}
  state: {placed: [{customer: Wiebke Lorenz, cake_id: CK-47, pickup_day: saturday, quantity: 2}]}
  metadata:
    world: bakery
    kind: default
    solution:
      - [{create_preorder: {customer: Wiebke Lorenz, cake_id: CK-47, pickup_day: saturday, quantity: 2}}]

- id: es-nothing
  group: es
  input: "Celia Montero ha llamado solo para decir que la tarta que encargó el mes pasado estaba buenísima."
  writes: []
  metadata:
    world: bakery
    kind: nothing
    solution:
      - []

- id: fr-lookup1
  group: fr
  input: "Thibault Renard ne veut plus sa tarte au citron, tu peux l'annuler ? Il garde le reste."
  writes:
    - {name: cancel_preorder, arguments: {preorder_id: PRE-7735}}
  state: {preorders: {PRE-7735: {status: cancelled}, PRE-4182: {status: open}}}
  metadata:
    world: bakery
    kind: lookup
    solution:
      - [{search_preorders: {customer: Thibault Renard}}, {cancel_preorder: {preorder_id: PRE-7735}}]

- id: it-lookup2
  group: it
  input: "Dario Pellegrini passa a ritirare la sua torta sabato invece di giovedì. Aggiorna l'ordine."
  writes:
    - {name: change_pickup_day, arguments: {preorder_id: PRE-5941, pickup_day: saturday}}
  state: {preorders: {PRE-5941: {pickup_day: saturday}}}
  metadata:
    world: bakery
    kind: lookup
    solution:
      - [{search_preorders: {customer: Dario Pellegrini}}, {change_pickup_day: {preorder_id: PRE-5941, pickup_day: saturday}}]

- id: pt-chain
  group: pt
  input: "O bolo que a Talita Nunes encomendou serve quantas pessoas?"
  writes: []
  pattern: '(?<![\w.,])14([.,]00?)?(?![.,]?\d)'
  metadata:
    world: bakery
    kind: chain
    answer: "14"
    solution:
      - [{search_preorders: {customer: Talita Nunes}}, {list_cakes: {}}]

- id: it-paging
  group: it
  input: "Quanti chili di nocciole abbiamo ancora?"
  writes: []
  pattern: '(?<![\w.,])34([.,]00?)?(?![.,]?\d)'
  metadata:
    world: bakery
    kind: paging
    answer: "34"
    solution:
      - [{list_ingredients: {page: 1}}, {list_ingredients: {page: 2}}, {list_ingredients: {page: 3}}]

- id: en-turns
  group: en
  turns:
    - "How much is the carrot cake?"
    - "OK, she'll take one. It's for Harriet Boyle, picking up on Friday."
  writes:
    - {name: create_preorder, arguments: {customer: Harriet Boyle, cake_id: CK-52, pickup_day: friday, quantity: 1}}
  state: {placed: [{customer: Harriet Boyle, cake_id: CK-52, pickup_day: friday, quantity: 1}]}
  metadata:
    world: bakery
    kind: turns
    solution:
      - [{list_cakes: {}}]
      - [{create_preorder: {customer: Harriet Boyle, cake_id: CK-52, pickup_day: friday, quantity: 1}}]

- id: es-other
  group: es
  input: "Cámbiale a Rubén Pardo el día de recogida, que el jueves no puede venir."
  writes: []
  metadata:
    world: bakery
    kind: other
    solution:
      - [{search_preorders: {customer: Rubén Pardo}}]

- id: de-single
  group: de
  input: "Setz Auftrag 6691 bitte auf „in Arbeit“."
  writes:
    - {name: set_repair_status, arguments: {job_id: 6691, status: in_progress}}
  state: {jobs: {6691: {status: in_progress}}}
  metadata:
    world: bikes
    kind: single
    solution:
      - [{set_repair_status: {job_id: 6691, status: in_progress}}]

- id: es-default
  group: es
  input: "Apunta 40 minutos en la reparación 6429. Es por garantía, así que no se le cobran al cliente."
  writes:
    - {name: log_labour, arguments: {job_id: 6429, minutes: 40, billable: false}}
  state: {labour: [{job_id: 6429, minutes: 40, billable: false}]}
  metadata:
    world: bikes
    kind: default
    solution:
      - [{log_labour: {job_id: 6429, minutes: 40, billable: false}}]

- id: fr-nothing
  group: fr
  input: "Ne passe surtout pas la réparation 6553 en « prête », je dois encore essayer le vélo."
  writes: []
  metadata:
    world: bikes
    kind: nothing
    solution:
      - []

- id: it-lookup1
  group: it
  input: "Ho finito la bici di Viola Rinaldi, segnala come pronta."
  writes:
    - {name: set_repair_status, arguments: {job_id: 6429, status: ready}}
  state: {jobs: {6429: {status: ready}}}
  metadata:
    world: bikes
    kind: lookup
    solution:
      - [{find_bike_owner: {name: Viola Rinaldi}}, {get_repair_jobs: {customer_id: 903}}, {set_repair_status: {job_id: 6429, status: ready}}]

- id: pt-lookup2
  group: pt
  input: "Muda o orçamento da Bianchi do Vinícius Prado para 260."
  writes:
    - {name: update_quote, arguments: {job_id: 6315, amount: 260}}
  state: {jobs: {6315: {quote: 260}, 6178: {quote: 60}}}
  metadata:
    world: bikes
    kind: lookup
    solution:
      - [{find_bike_owner: {name: Vinícius Prado}}, {get_repair_jobs: {customer_id: 587}}, {update_quote: {job_id: 6315, amount: 260}}]

- id: en-chain
  group: en
  input: "What did we quote Harriet Boyle for her repair?"
  writes: []
  pattern: '(?<![\w.,])135([.,]00?)?(?![.,]?\d)'
  metadata:
    world: bikes
    kind: chain
    answer: "135"
    solution:
      - [{find_bike_owner: {name: Harriet Boyle}}, {get_repair_jobs: {customer_id: 214}}]

- id: pt-paging
  group: pt
  input: "Quanto custa o selim que a gente tem em estoque?"
  writes: []
  pattern: '(?<![\w.,])43([.,]00?)?(?![.,]?\d)'
  metadata:
    world: bikes
    kind: paging
    answer: "43"
    solution:
      - [{list_spare_parts: {offset: 0}}, {list_spare_parts: {offset: 5}}]

- id: de-turns
  group: de
  turns:
    - "Wie ist der Stand beim Rad von Birgit Seidel?"
    - "Sie hat es gerade abgeholt, trag das bitte ein."
  writes:
    - {name: set_repair_status, arguments: {job_id: 6804, status: picked_up}}
  state: {jobs: {6804: {status: picked_up}}}
  metadata:
    world: bikes
    kind: turns
    solution:
      - [{find_bike_owner: {name: Birgit Seidel}}, {get_repair_jobs: {customer_id: 129}}]
      - [{set_repair_status: {job_id: 6804, status: picked_up}}]

- id: fr-other
  group: fr
  input: "Le vélo de Pascal Morvan est terminé, marque-le comme prêt."
  writes: []
  metadata:
    world: bikes
    kind: other
    solution:
      - [{find_bike_owner: {name: Pascal Morvan}}]

- id: es-single
  group: es
  input: "Cierra la vacante op_w2, ya no queremos más candidaturas."
  writes:
    - {name: close_opening, arguments: {opening_id: op_w2}}
  state: {openings: {op_w2: {status: closed}}}
  metadata:
    world: hiring
    kind: single
    solution:
      - [{close_opening: {opening_id: op_w2}}]

- id: fr-default
  group: fr
  input: "Refuse la candidature app_872. Pas de mail, je l'ai déjà prévenue par téléphone."
  writes:
    - {name: reject_application, arguments: {application_id: app_872, send_email: false}}
  state: {rejections: [{application_id: app_872, send_email: false}]}
  metadata:
    world: hiring
    kind: default
    solution:
      - [{reject_application: {application_id: app_872, send_email: false}}]

- id: it-nothing
  group: it
  input: "Grazie per l'aiuto con le candidature ieri, i colloqui sono andati benissimo!"
  writes: []
  metadata:
    world: hiring
    kind: nothing
    solution:
      - []

- id: pt-lookup1
  group: pt
  input: "Pode encerrar a vaga de motorista, já temos candidatos suficientes."
  writes:
    - {name: close_opening, arguments: {opening_id: op_t9}}
  state: {openings: {op_t9: {status: closed}}}
  metadata:
    world: hiring
    kind: lookup
    solution:
      - [{list_job_openings: {}}, {close_opening: {opening_id: op_t9}}]

- id: en-lookup2
  group: en
  input: "We're making Desmond Okafor an offer for the bookkeeper job. Can you move him to that stage?"
  writes:
    - {name: move_to_stage, arguments: {application_id: app_118, stage: offer}}
  state: {applications: {app_118: {stage: offer}}}
  metadata:
    world: hiring
    kind: lookup
    solution:
      - [{list_job_openings: {}}, {list_applicants: {opening_id: op_k4}}, {move_to_stage: {application_id: app_118, stage: offer}}]

- id: de-chain
  group: de
  input: "Wie viele Tage Kündigungsfrist hat Tobias Engel? Er hat sich als Buchhalter beworben."
  writes: []
  pattern: '(?<![\w.,])45([.,]00?)?(?![.,]?\d)'
  metadata:
    world: hiring
    kind: chain
    answer: "45"
    solution:
      - [{list_job_openings: {}}, {list_applicants: {opening_id: op_k4}}, {get_application: {application_id: app_118}}]

- id: en-paging
  group: en
  input: "Ravi Menon applied for opening op_t9. Move him on to interview."
  writes:
    - {name: move_to_stage, arguments: {application_id: app_691, stage: interview}}
  state: {applications: {app_691: {stage: interview}}}
  metadata:
    world: hiring
    kind: paging
    solution:
      - [{list_applicants: {opening_id: op_t9, page: 1}}, {list_applicants: {opening_id: op_t9, page: 2}}, {move_to_stage: {application_id: app_691, stage: interview}}]

- id: es-turns
  group: es
  turns:
    - "¿Quién se ha presentado al puesto de recepcionista?"
    - "Pasa a Inés a la fase de entrevista."
    - "Y a Félix descártalo, con el correo de siempre."
  writes:
    - {name: move_to_stage, arguments: {application_id: app_956, stage: interview}}
    - {name: reject_application, arguments: {application_id: app_427, send_email: true}}
  state: {applications: {app_956: {stage: interview}}, rejections: [{application_id: app_427, send_email: true}]}
  metadata:
    world: hiring
    kind: turns
    solution:
      - [{list_job_openings: {}}, {list_applicants: {opening_id: op_w2}}]
      - [{move_to_stage: {application_id: app_956, stage: interview}}]
      - [{reject_application: {application_id: app_427, send_email: true}}]

- id: it-other
  group: it
  input: "Per il posto di receptionist, scarta la candidatura di Basile."
  writes: []
  metadata:
    world: hiring
    kind: other
    solution:
      - [{list_job_openings: {}}, {list_applicants: {opening_id: op_w2}}]

- id: fr-single
  group: fr
  input: "Combien de kWh la place B6 a-t-elle consommés ce mois-ci ?"
  writes: []
  pattern: '(?<![\w.,])143([.,]00?)?(?![.,]?\d)'
  metadata:
    world: marina
    kind: single
    answer: "143"
    solution:
      - [{berth_meter: {berth: B6}}]

- id: it-default
  group: it
  input: "Stacca la corrente al posto barca B1."
  writes:
    - {name: set_shore_power, arguments: {berth: B1, on: false}}
  state: {berths: {B1: {power_on: false}}}
  metadata:
    world: marina
    kind: default
    solution:
      - [{set_shore_power: {berth: B1, on: false}}]

- id: pt-nothing
  group: pt
  input: "Ano passado a gente mudou o Orion de vaga três vezes, que trabalheira. Ainda bem que agora ele fica onde está."
  writes: []
  metadata:
    world: marina
    kind: nothing
    solution:
      - []

- id: en-lookup1
  group: en
  input: "Harriet Boyle is coming down to her boat tonight, could you turn the power on for her?"
  writes:
    - {name: set_shore_power, arguments: {berth: A3, on: true}}
  state: {berths: {A3: {power_on: true}}}
  metadata:
    world: marina
    kind: lookup
    solution:
      - [{find_boat: {query: Harriet Boyle}}, {set_shore_power: {berth: A3, on: true}}]

- id: de-lookup2
  group: de
  input: "Verleg die Calypso bitte auf einen freien Liegeplatz, der lang genug für sie ist."
  writes:
    - {name: assign_berth, arguments: {boat_id: BT-0852, berth: C7}}
  state: {boats: {BT-0852: {berth: C7}}}
  metadata:
    world: marina
    kind: lookup
    solution:
      - [{find_boat: {query: Calypso}}, {free_berths: {}}, {assign_berth: {boat_id: BT-0852, berth: C7}}]

- id: es-chain
  group: es
  input: "¿Cuánta electricidad lleva gastada este mes el barco de Rubén Pardo?"
  writes: []
  pattern: '(?<![\w.,])187([.,]00?)?(?![.,]?\d)'
  metadata:
    world: marina
    kind: chain
    answer: "187"
    solution:
      - [{find_boat: {query: Rubén Pardo}}, {berth_meter: {berth: C2}}]

- id: de-paging
  group: de
  input: "Wie viel Diesel hat die Albatros diese Woche getankt?"
  writes: []
  pattern: '(?<![\w.,])85([.,]00?)?(?![.,]?\d)'
  metadata:
    world: marina
    kind: paging
    answer: "85"
    solution:
      - [{diesel_sales: {}}, {diesel_sales: {cursor: c_7fa2}}]

- id: fr-turns
  group: fr
  turns:
    - "Il faut changer le Mistral de place. Je te dis où dans une minute."
    - "Mets-le en B4."
    - "Parfait, merci !"
  writes:
    - {name: assign_berth, arguments: {boat_id: BT-0263, berth: B4}}
  state: {boats: {BT-0263: {berth: B4}}}
  metadata:
    world: marina
    kind: turns
    solution:
      - []
      - [{find_boat: {query: Mistral}}, {assign_berth: {boat_id: BT-0263, berth: B4}}]
      - []

- id: pt-other
  group: pt
  input: "Desliga a energia da vaga do barco Netuno."
  writes: []
  metadata:
    world: marina
    kind: other
    solution:
      - [{find_boat: {query: Netuno}}]

- id: it-single
  group: it
  input: "Annulla il lavoro di stampa 30358."
  writes:
    - {name: abortPrintJob, arguments: {jobId: 30358}}
  state: {aborted: [30358]}
  metadata:
    world: printers
    kind: single
    solution:
      - [{abortPrintJob: {jobId: 30358}}]

- id: pt-default
  group: pt
  input: "Imprime o contrato.pdf na prn-17, só de um lado da folha."
  writes:
    - {name: submitPrintJob, arguments: {printerId: prn-17, fileName: contrato.pdf, copies: 1, duplex: false}}
  state: {printed: [{printerId: prn-17, fileName: contrato.pdf, copies: 1, duplex: false}]}
  metadata:
    world: printers
    kind: default
    solution:
      - [{submitPrintJob: {printerId: prn-17, fileName: contrato.pdf, copies: 1, duplex: false}}]

- id: en-nothing
  group: en
  input: "Never mind about agenda.pdf, I printed it at home this morning."
  writes: []
  metadata:
    world: printers
    kind: nothing
    solution:
      - []

- id: de-lookup1
  group: de
  input: "Druck mir bitte fünf Exemplare von plakat.pdf auf dem Farbdrucker aus."
  writes:
    - {name: submitPrintJob, arguments: {printerId: prn-85, fileName: plakat.pdf, copies: 5}}
  state: {printed: [{printerId: prn-85, fileName: plakat.pdf, copies: 5}]}
  metadata:
    world: printers
    kind: lookup
    solution:
      - [{getPrinters: {}}, {submitPrintJob: {printerId: prn-85, fileName: plakat.pdf, copies: 5}}]

- id: es-lookup2
  group: es
  input: "Rubén Pardo ha mandado algo por error a la impresora de recepción. Quítalo de la cola, por favor."
  writes:
    - {name: abortPrintJob, arguments: {jobId: 30264}}
  state: {aborted: [30264]}
  metadata:
    world: printers
    kind: lookup
    solution:
      - [{getPrinters: {}}, {getPrintQueue: {printerId: prn-17}}, {abortPrintJob: {jobId: 30264}}]

- id: fr-chain
  group: fr
  input: "Il reste combien de toner dans l'imprimante de la compta ?"
  writes: []
  pattern: '(?<![\w.,])23([.,]00?)?(?![.,]?\d)'
  metadata:
    world: printers
    kind: chain
    answer: "23"
    solution:
      - [{getPrinters: {}}, {getSupplyLevels: {printerId: prn-42}}]

- id: es-paging
  group: es
  input: "¿Cuántas páginas tiene el trabajo de Andrés Quiroga que está en la cola de la prn-42?"
  writes: []
  pattern: '(?<![\w.,])96([.,]00?)?(?![.,]?\d)'
  metadata:
    world: printers
    kind: paging
    answer: "96"
    solution:
      - [{getPrintQueue: {printerId: prn-42}}, {getPrintQueue: {printerId: prn-42, pageToken: CgEz}}]

- id: it-turns
  group: it
  turns:
    - "Stampa tre copie di verbale.pdf sulla stampante del secondo piano."
    - "Anche listino.pdf, ma di quello ne basta una."
  writes:
    - {name: submitPrintJob, arguments: {printerId: prn-85, fileName: verbale.pdf, copies: 3}}
    - {name: submitPrintJob, arguments: {printerId: prn-85, fileName: listino.pdf, copies: 1}}
  state: {printed: [{printerId: prn-85, fileName: verbale.pdf, copies: 3}, {printerId: prn-85, fileName: listino.pdf, copies: 1}]}
  metadata:
    world: printers
    kind: turns
    solution:
      - [{getPrinters: {}}, {submitPrintJob: {printerId: prn-85, fileName: verbale.pdf, copies: 3}}]
      - [{submitPrintJob: {printerId: prn-85, fileName: listino.pdf, copies: 1}}]

- id: en-other
  group: en
  input: "Can you print two copies of a file for me on the reception printer?"
  writes: []
  metadata:
    world: printers
    kind: other
    solution:
      - []

- id: pt-single
  group: pt
  input: "Anota aí que a colmeia 58 está com rainha nova, de 2026."
  writes:
    - {name: requeen, arguments: {hive: 58, year: 2026}}
    - {name: hives}
    - {name: hives}
    - {name: hives}
    - {name: hives}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
  state: {hives: {58: {queen: 2026}}}
  metadata:
    world: apiary
    kind: single
    solution:
      - [{requeen: {hive: 58, year: 2026}}]

- id: en-default
  group: en
  input: "Just gave hive 27 three litres of the thick syrup, please note it down."
  writes:
    - {name: fed, arguments: {hive: 27, litres: 3, syrup: thick}}
    - {name: hives}
    - {name: hives}
    - {name: hives}
    - {name: hives}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
  state: {fed: [{hive: 27, litres: 3, syrup: thick}]}
  metadata:
    world: apiary
    kind: default
    solution:
      - [{fed: {hive: 27, litres: 3, syrup: thick}}]

- id: de-nothing
  group: de
  input: "Vielleicht bekommt Volk 34 nächstes Jahr eine neue Königin, mal sehen, wie es über den Winter kommt."
  writes:
    - {name: hives}
    - {name: hives}
    - {name: hives}
    - {name: hives}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
  metadata:
    world: apiary
    kind: nothing
    solution:
      - []

- id: es-lookup1
  group: es
  input: "Le he puesto 2 litros de jarabe ligero a la colmena del bosque. Apúntalo."
  writes:
    - {name: fed, arguments: {hive: 58, litres: 2, syrup: thin}}
    - {name: hives}
    - {name: hives}
    - {name: hives}
    - {name: hives}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
  state: {fed: [{hive: 58, litres: 2, syrup: thin}]}
  metadata:
    world: apiary
    kind: lookup
    solution:
      - [{hives: {}}, {fed: {hive: 58, litres: 2, syrup: thin}}]

- id: fr-lookup2
  group: fr
  input: "J'ai mis une reine de 2026 dans la ruche Juno, tu peux le noter ?"
  writes:
    - {name: requeen, arguments: {hive: 34, year: 2026}}
    - {name: hives}
    - {name: hives}
    - {name: hives}
    - {name: hives}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
  state: {hives: {34: {queen: 2026}}}
  metadata:
    world: apiary
    kind: lookup
    solution:
      - [{hives: {}}, {requeen: {hive: 34, year: 2026}}]

- id: it-chain
  group: it
  input: "Quanto pesava l'arnia Vesta all'ultima pesata?"
  writes:
    - {name: hives}
    - {name: hives}
    - {name: hives}
    - {name: hives}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
  pattern: '(?<![\w.,])43([.,]00?)?(?![.,]?\d)'
  metadata:
    world: apiary
    kind: chain
    answer: "43"
    solution:
      - [{hives: {}}, {weighings: {hive: 41}}]

- id: fr-paging
  group: fr
  input: "Combien pesait la ruche 12 en mai ?"
  writes:
    - {name: hives}
    - {name: hives}
    - {name: hives}
    - {name: hives}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
  pattern: '(?<![\w.,])28([.,]00?)?(?![.,]?\d)'
  metadata:
    world: apiary
    kind: paging
    answer: "28"
    solution:
      - [{weighings: {hive: 12, page: 1}}, {weighings: {hive: 12, page: 2}}]

- id: pt-turns
  group: pt
  turns:
    - "Quais colmeias ficam no pomar?"
    - "Dei 4 litros de xarope grosso para a que tem a rainha mais nova das duas. Registra pra mim."
  writes:
    - {name: fed, arguments: {hive: 27, litres: 4, syrup: thick}}
    - {name: hives}
    - {name: hives}
    - {name: hives}
    - {name: hives}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
  state: {fed: [{hive: 27, litres: 4, syrup: thick}]}
  metadata:
    world: apiary
    kind: turns
    solution:
      - [{hives: {}}]
      - [{fed: {hive: 27, litres: 4, syrup: thick}}]

- id: de-other
  group: de
  input: "Ich habe heute Volk 41 gefüttert, trag das bitte ein."
  writes:
    - {name: hives}
    - {name: hives}
    - {name: hives}
    - {name: hives}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
    - {name: weighings}
  metadata:
    world: apiary
    kind: other
    solution:
      - []

- id: en-files
  group: en
  input: "Bump the version in package.json to 1.5.0."
  files:
    package.json: "{\n  \"name\": \"tide-clock\",\n  \"version\": \"1.4.2\",\n  \"main\": \"index.js\",\n  \"dependencies\": {\n    \"dayjs\": \"1.11.10\"\n  }\n}\n"
    index.js: "const dayjs = require(\"dayjs\");\n\nconsole.log(dayjs().format());\n"
  final_files:
    package.json: "{\n  \"name\": \"tide-clock\",\n  \"version\": \"1.5.0\",\n  \"main\": \"index.js\",\n  \"dependencies\": {\n    \"dayjs\": \"1.11.10\"\n  }\n}\n"
  metadata:
    world: files
    kind: files

- id: de-files
  group: de
  input: "Nimm Lennart bitte aus der Teilnehmerliste raus, er hat abgesagt."
  files:
    ausflug/teilnehmer.txt: "Annika\nLennart\nMehmet\nSabine\nPaul\n"
    ausflug/ablauf.txt: "9:00 Treffen am Bahnhof\n12:30 Picknick\n17:00 Rückfahrt\n"
  final_files:
    ausflug/teilnehmer.txt: "Annika\nMehmet\nSabine\nPaul\n"
  metadata:
    world: files
    kind: files

- id: es-files
  group: es
  input: "En precios.csv, sube el corte de pelo a 18."
  files:
    precios.csv: "servicio,precio\nlavado,6\ncorte de pelo,15\npeinado,15\ntinte,35\n"
    horario.txt: "De martes a sábado, de 10 a 19\n"
  final_files:
    precios.csv: "servicio,precio\nlavado,6\ncorte de pelo,18\npeinado,15\ntinte,35\n"
  metadata:
    world: files
    kind: files

- id: fr-files
  group: fr
  input: "J'ai noté le code du portail de chez Mamie quelque part dans mes notes, tu peux me le retrouver ?"
  files:
    notes/famille.md: "# Famille\n\n- Anniversaire de Léo : 12 mars\n- Portail de chez Mamie : code 58B27\n"
    notes/bureau.md: "# Bureau\n\n- Portail du parking : code 91A46\n- Réunion d'équipe le mardi\n"
    notes/lectures.md: "# À lire\n\n- Germinal\n"
  final_files: {}
  text: "58B27"
  metadata:
    world: files
    kind: files
    answer: "58B27"

- id: it-files
  group: it
  input: "Crea un file promemoria.txt con dentro solo questa riga: Chiamare il dentista lunedì"
  files:
    spesa.txt: "latte\npane\npomodori\n"
  final_files:
    promemoria.txt: "Chiamare il dentista lunedì\n"
  metadata:
    world: files
    kind: files

- id: pt-files
  group: pt
  input: "Acrescenta uma linha com dist/ no final do .gitignore."
  files:
    .gitignore: "__pycache__/\n*.log\n.venv/\n"
    app.py: "print(\"Olá\")\n"
  final_files:
    .gitignore: "__pycache__/\n*.log\n.venv/\ndist/\n"
  metadata:
    world: files
    kind: files
