"""The last step of every module: report a result or an error."""

from __future__ import annotations

from typing import Callable

from ansible.module_utils.basic import AnsibleModule

from . import wire
from .errors import AscendError, as_ascend_error


def exit_with_result(module: AnsibleModule, work: Callable[[], object]) -> None:
    """Call `work`, and end the module with its result or its error."""
    try:
        result = work()
    except (AscendError, OSError) as error:
        module.fail_json(**as_ascend_error(error).as_result())
    else:
        module.exit_json(**wire.dump(result))
