# Made-up documents and model-labelled questions for trying prompts and weights.
documents:
  rowing-club.pdf:
    Membership: The Harbour Rowing Club was founded in 1962. Adults pay a yearly fee of 340 euros, and students pay 120 euros.
    Safety: No boat may leave the dock when the wind is above 18 knots. The first aid kit hangs beside the boathouse door.
    The boathouse: The boathouse opens at 6:30 and closes at 21:00. Guests may row three times a year if a member comes with them.
    Roof: The board chose Nordtak to repair the roof, for 18,400 euros. Work starts in August.
    Regatta: The summer regatta takes place on 12 July at Lake Orrin. The club will send four crews.
    Coaching: The junior squad trains on Tuesdays and Fridays. The waiting list has grown to 27 children.
    Boats: The single Heron weighs 14 kg. The eight is called Pike, and was built in 1998.
  musikschule.docx:
    Unterricht: Eine Klavierstunde dauert 50 Minuten und kostet 31 Euro. In den Schulferien findet kein Unterricht statt.
    Leihinstrumente: Geigen und Celli können für 14 Euro im Monat geliehen werden. Die Versicherung ist im Preis enthalten.
    Absagen: Wer eine Stunde nicht wahrnehmen kann, muss sie 48 Stunden vorher absagen. Sonst wird sie berechnet.
    Chor: Der Chor probt donnerstags in der Aula. Er wird von Frau Ottilie Brandt geleitet.
    Konzert: Das Jahreskonzert ist am 9. Dezember in der Stadthalle. Der Eintritt ist frei.
    Geschwister: Für das zweite Kind einer Familie gibt es eine Ermäßigung von 20 Prozent. Sie muss beantragt werden.
    Übungsräume: Die Übungsräume sind bis 20 Uhr geöffnet. Das Schlagzeug steht im Raum 12.
  musee.html:
    Horaires: Le musée de la Marine est ouvert de 10 h à 18 h. Il est fermé le mardi.
    Tarifs: Le billet d'entrée coûte 9 euros. Il est gratuit pour les moins de 26 ans.
    Vestiaire: Les sacs de plus de 40 centimètres doivent être laissés au vestiaire. Les valises sont refusées.
    Photos: Les photos sont permises sans flash. Les trépieds sont interdits dans les salles.
    Visites: Une visite guidée dure 75 minutes. Les groupes sont limités à 25 personnes.
    Collection: La plus ancienne maquette du musée date de 1742. Elle a été offerte par la famille Kerguen.
    Boutique: La boutique se trouve au sous-sol. Elle vend des affiches et des cartes marines.
  体育馆.md:
    会员卡: 健身房年卡售价1980元。会员卡不得转借他人。
    羽毛球: 羽毛球场每小时45元，须提前一天预订。球拍可以免费借用。
    瑜伽: 瑜伽课每周三晚上开课，由林晓燕老师授课。请自带垫子。
    停车: 会员可以免费停车2小时。停车场入口在北侧。
    桑拿: 桑拿房的温度是85度。心脏病患者不得进入。
    体测: 新会员可以免费做一次体能测试。测试前不要进食。
    攀岩: 攀岩墙高13米。攀爬时必须系安全绳。
answerable:
  en:
    - ["How long may members park for free?", 停车, '2|two']
    - ["Which room has the drum kit?", Übungsräume, '12']
    - ["How big may a bag be before it must go to the cloakroom?", Vestiaire, '40']
    - ["How much is the yearly fee for students?", Membership, '120']
    - ["Which company will mend the roof?", Roof, 'nordtak']
    - ["Who conducts the choir?", Chor, 'brandt']
    - ["How high is the climbing wall?", 攀岩, '13']
    - ["How long is a guided tour?", Visites, '75']
  de:
    - ["Wie oft im Jahr dürfen Gäste rudern?", The boathouse, '3|drei']
    - ["Wie schwer ist der Einer?", Boats, '14']
    - ["Wie groß darf eine Gruppe bei der Führung sein?", Visites, '25']
    - ["Was kostet eine Stunde Badminton?", 羽毛球, '45']
    - ["Wie lange dauert eine Klavierstunde?", Unterricht, '50']
    - ["Was kostet es, eine Geige zu leihen?", Leihinstrumente, '14']
    - ["Wie viel Rabatt bekommt die Schwester meines Sohnes?", Geschwister, '20']
    - ["Ab welcher Windstärke dürfen die Boote nicht mehr auf das Wasser?", Safety, '18']
    - ["An welchem Tag ist das Museum geschlossen?", Horaires, 'dienstag|mardi']
    - ["Wie heiß ist es in der Sauna?", 桑拿, '85']
  fr:
    - ["Combien coûte la réparation du toit ?", Roof, '18[ .,]?400']
    - ["Quel jour la chorale répète-t-elle ?", Chor, 'jeudi|donnerstag']
    - ["Jusqu'à quelle heure les salles de répétition sont-elles ouvertes ?", Übungsräume, '20|8']
    - ["Quelle est la hauteur du mur d'escalade ?", 攀岩, '13']
    - ["En quelle année le club d'aviron a-t-il été fondé ?", Membership, '1962']
    - ["De quand date le plus vieux modèle de bateau ?", Collection, '1742']
    - ["Combien d'enfants sont sur la liste d'attente ?", Coaching, '27']
    - ["Quelle est la durée d'un cours de piano ?", Unterricht, '50']
    - ["Quel est le prix de l'abonnement annuel à la salle de sport ?", 会员卡, '1[ .,]?980']
  zh:
    - ["划船俱乐部派几支队伍参加比赛？", Regatta, '4|四']
    - ["年度音乐会是哪一天？", Konzert, '9|九']
    - ["多大年龄以下参观博物馆免费？", Tarifs, '26']
    - ["船库几点开门？", The boathouse, '6|六']
    - ["羽毛球场每小时多少钱？", 羽毛球, '45']
    - ["瑜伽课是谁教的？", 瑜伽, '林晓燕']
    - ["博物馆门票多少钱？", Tarifs, '9']
    - ["夏季划船比赛在哪里举行？", Regatta, 'orrin|奥林']
    - ["取消音乐课要提前多久？", Absagen, '48']
unanswerable:
  en:
    - How old must a child be for the climbing wall?
    - Who teaches the violin?
    - Who is the president of the rowing club?
    - What did the boat Pike cost?
    - How many members does the club have?
  de:
    - Wer trainiert die Junioren im Ruderclub?
    - Wie viele Modelle hat das Museum?
    - Was kostet eine Gitarrenstunde?
    - Um wie viel Uhr beginnt das Jahreskonzert?
  fr:
    - Combien de personnes tiennent dans le sauna ?
    - Combien de chanteurs compte la chorale ?
    - Combien coûte la visite guidée ?
    - En quelle année le musée a-t-il été fondé ?
  zh:
    - 博物馆的馆长是谁？
    - 修屋顶需要多长时间？
    - 瑜伽课一节多少钱？
    - 停车场有多少个车位？
small_talk:
  en: [hi]
  de: [Danke schön!]
  fr: [Bonjour !]
  zh: [早上好]
