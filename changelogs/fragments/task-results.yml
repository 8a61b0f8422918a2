---
minor_changes:
  - The new stdout callback ``npuops.ascend.summary`` prints one line for each step, and the summary. The example ``ansible.cfg`` uses it.
  - A failed task returns its cause in ``msg``, with ``code``, ``detail`` and ``fix``. It no longer refers to the summary.
bugfixes:
  - When hosts are stopped by different errors, the summary shows each error, and not only the last one.
  - The summaries of ``remove``, ``collect`` and ``bundle`` say why a host cannot be reached.
  - With a stdout callback other than ``default`` or ``npuops.ascend.summary``, the collection prints nothing itself, so the output of a JSON callback can be parsed. The summary is the ``msg`` of the last task.
  - The warning about an unknown variable suggests one of ours only if the names are alike, and says how to keep a variable of your own.
