---
breaking_changes:
  - >-
    A kubeconfig that has an OIDC refresh token is refused if it cannot be written. Make the file and its folder
    writable, or use a service account's token or a credential plugin.
  - >-
    A playbook or role that changes things refuses a variable whose name is one or two edits away from one of ours, such
    as ``ascend_devce``. It only warned before, and then did more than was asked. Run ``verify``, which warns of each
    such name. Correct it, or list it in the new ``ascend_own_variables`` if it is your own, as ``gpu_driver_version``
    may be.
  - >-
    New files and folders in ``ascend_report_dir`` follow your umask, and are no longer readable by everyone regardless.
    ``metrics.prom`` stays 0644. If your umask is strict and another account reads the reports, give it access to the
    folder or run with ``umask 022``. Files that exist keep their modes, so use ``chmod`` once to close them.
  - >-
    A run stops if the kubeconfig's current context changes meanwhile. It used to go on in the other cluster. If your
    playbook switches contexts on purpose, set ``ascend_context``, or a module's ``context``, for each play.
bugfixes:
  - >-
    With several files in ``KUBECONFIG``, the first file that sets a current context decides, as it does for kubectl.
    The last one did, so a playbook could work on another cluster than kubectl. If you relied on that, set
    ``ascend_context``. An empty file in the list is skipped.
  - >-
    A login with ``auth-provider: oidc`` is saved in the kubeconfig when it is renewed. Before, the refresh token was
    spent and the new one lost, which stopped the run and locked kubectl out.
  - >-
    An API server that restarts behind an HTTP proxy or load balancer (502, 503 or 504) gets 60 seconds, as one that
    does not answer at all. That now also holds when the restart falls between two tasks.
  - >-
    A suggested ``kubectl`` command reaches the same cluster as the run also when that was chosen by
    ``K8S_AUTH_KUBECONFIG``, ``K8S_AUTH_CONTEXT``, a play's ``environment``, or a list of files in
    ``ascend_kubeconfig``.
security_fixes:
  - >-
    A suggested command no longer repeats an option that may hold a password, such as a ``ProxyCommand`` in
    ``--ssh-common-args``. It takes the value from a shell variable, and leaves out an ``-e`` value that has a password.
    If you have passed a password that way, change it, and delete ``summary.txt``, ``report.html``, the JSON reports and
    ``history/`` in the report folder.
  - >-
    ``collect`` could copy a Pod's variables from the runtime's log. It now takes only that log's errors, without any
    value, masks passwords and tokens as ``evidence`` does, and writes its file with mode 0600. Delete the
    ``collected-*.txt`` files of earlier runs.
  - >-
    Text from a Pod, a node or the API server could appear as a suggested command, completed with your kubeconfig or
    inventory. Such text now loses its backticks, and ``explain`` no longer takes a container's own termination message
    for the runtime's.
