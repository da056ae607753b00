"""drift.py SOURCE BUILD CC FC: the Fortran module says the same as the C side.

The glue is compiled against the public headers, so the compiler keeps those two together. This
compares the module with both: constants by value, derived types by layout, and interfaces by the
names, order and types of their arguments.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

source, build, cc, fc = sys.argv[1:]
addon = Path(source, "addons/fortran")
c_flags = ["-D_GNU_SOURCE", f"-I{source}/include", f"-I{source}/src", f"-I{addon}/glue"]
c_flags += [f"-I{build}/binding"]

HANDLES = {"hc_comm", "hc_request", "hc_plan", "hc_topo", "hc_decomp", "hc_grid", "hc_field"}
SCALARS = {"c_int": "int", "c_double": "double", "c_bool": "bool", "c_ptr": "void*"}
LEFT_OUT = {"HC_USER"}


def run(*command, text=None):
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def fortran(path):
    text = re.sub(r'include "(.*)"', lambda m: fortran(addon / m[1]), path.read_text())
    return re.sub(r"&\n", "", re.sub(r"!.*", "", text))


def c_name(name):
    if name in HANDLES:
        return name + "*"
    return SCALARS.get(name) or name.replace("hc_", "hc_" if name == "hc_envelope" else "hc_f_")


def c_type(declaration, is_array):
    if is_array or declaration.startswith("character"):
        return "descriptor*"
    name = c_name(re.search(r"\((\w+)\)", declaration)[1])
    if ", value" in declaration:
        return name
    if "intent(in)" not in declaration:
        return name + "*"
    return name + "const*" if name.endswith("*") else f"const{name}*"


def interfaces(module):
    pattern = r"(?:\w+\((\w+)\) function|subroutine) \w+\(([^)]*)\)\s+bind\(c, name=\"(\w+)\"\)"
    for result, arguments, label, body in re.findall(pattern + r"(.*?)\n *end ", module, re.S):
        types = {}
        for declaration, names in re.findall(r"(\w.*) :: (.*)", body):
            for name, shape in re.findall(r"(\w+)(\([:.]+\))?", names):
                types[name] = c_type(declaration, shape)
        parameters = [types[name] + name for name in re.findall(r"\w+", arguments)]
        yield label, (c_name(result) if result else "void", parameters)


def c_functions():
    text = run(cc, "-E", "-P", *c_flags, *addon.glob("glue/*.c"))
    text = re.sub(r"visibility push\(hidden\).*?visibility pop", "@", text, flags=re.S)
    helpers = re.findall(r"(hc_f_\w+)\(", (addon / "glue/glue.h").read_text().split("hidden")[1])
    pattern = r"^(?:_Noreturn )?(\w+) (hc_f_\w+)\(([^)]*)\)"
    for result, name, parameters in re.findall(pattern, text.replace("_Bool", "bool"), re.M):
        if name not in helpers:
            found = re.sub(r"\s", "", parameters).split(",")
            yield name, (result, [] if found == ["void"] else found)


def constants(module):
    yield from re.findall(r"\b(HC_\w+) = (-?\d+)", module)
    for enum in re.findall(r"enum, bind\(c\)(.*?)end enum", module, re.S):
        yield from ((name, i) for i, name in enumerate(re.findall(r"HC_\w+", enum)))


def layout_assertions():
    types = (addon / "types.f90").read_text().replace("type(*)", "integer(c_int)")
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-fc-prototypes", "-fsyntax-only", "-ffree-form", "-J", folder, "-xf95"]
        structs = run(fc, *flags, "-", text=types)
    found = re.findall(r"typedef struct (\w+) \{(.*?)\}", structs, re.S)
    assert {"hc_box", "hc_view"} <= {name for name, _ in found}
    for name, body in sorted(found, key=lambda struct: types.index(f"end type {struct[0]}\n")):
        yield f"typedef struct {{ {body.replace('hc_', 'f_hc_')} }} f_{name};"
        mine, theirs = f"f_{name}", c_name(name)
        yield f'_Static_assert(sizeof({mine}) == sizeof({theirs}), "{name}");'
        for member in [] if name in HANDLES else re.findall(r"(\w+)(?:\[\d+\])?;", body):
            for query in "offsetof(%s, {})", "sizeof ((%s *)0)->{}":
                query = query.format(member)
                yield f'_Static_assert({query % mine} == {query % theirs}, "{name}%{member}");'


module = "\n".join(fortran(path) for path in addon.glob("*.f90"))
in_fortran, in_c = dict(interfaces(module)), dict(c_functions())
assert len(in_fortran) == module.count("bind(c, name=") > 0
faults = [
    f"{name}:\n  Fortran {in_fortran.get(name)}\n  C       {in_c.get(name)}"
    for name in in_fortran | in_c
    if in_fortran.get(name) != in_c.get(name)
]

values = dict(constants(module))
headers = "".join(path.read_text() for path in Path(source, "include/halocline").glob("*.h"))
for enum in re.findall(r"enum \{(.*?)\}", re.sub(r"/\*.*?\*/", "", headers, flags=re.S), re.S):
    names = set(re.findall(r"HC_\w+", enum))
    if names & values.keys():
        faults += [f"{name} is not in the module" for name in names - values.keys() - LEFT_OUT]

checks = ['#include "glue.h"', *layout_assertions()]
checks += [f'_Static_assert({name} == {value}, "{name}");' for name, value in values.items()]
run(cc, "-fsyntax-only", *c_flags, "-xc", "-", text="\n".join(checks))
sys.exit("\n".join(faults) or 0)
