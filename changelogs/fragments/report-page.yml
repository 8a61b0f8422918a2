---
minor_changes:
  - >-
    In ``report.html``, each node has its own link, its age, its checks with their causes and fixes, and a table of which
    card has which chips. Commands have a Copy button. See ``docs/report.md``.
  - >-
    The search of ``report.html`` stays at the top of the page, and also finds fault codes, chip states and check ids.
    The map shows the nodes' names in name order, and works with the arrow keys and on a phone.
bugfixes:
  - >-
    In ``report.html``, a search for ``worker-99`` no longer finds ``worker-990``, and the counts and the address follow
    the search. An address with a lone ``%`` no longer causes an error, and printing no longer splits a node's row.
