---
add object.playbook:
  - name: history
    description: Tell what has happened to a node or a card, and list the cards that were replaced
minor_changes:
  - The report folder has ``events.json``, a lasting log for each node and card. The first run makes it from the files that the folder already has.
