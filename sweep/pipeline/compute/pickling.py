"""Packing an experiment, with the user's code in it, for workers."""

import pickle
import sys
from types import ModuleType

from sweep.errors import InputError
from sweep.model.identity.walk import is_users_file


def pickled(payload: object) -> bytes:
    """Code from the user's own modules goes by value: workers need not share a disk with them."""
    import cloudpickle

    registered = ("__main__", *cloudpickle.list_registry_pickle_by_value())
    own = [
        module
        for name, module in list(sys.modules.items())
        if _is_users_module(name, module) and name.partition(".")[0] not in registered
    ]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(payload)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"your code cannot be sent to workers ({error}); use workers=1") from None
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def _is_users_module(name: str, module: object) -> bool:
    if not isinstance(module, ModuleType):
        return False
    file = str(vars(module).get("__file__"))
    return file.endswith(".py") and is_users_file(file) and module.__name__ == name
