"""The classes of automaton.ecore. Their types are in the stub beside this file."""

from mm2nn.metamodels import load_classes

globals().update({eclass.name: eclass.python_class for eclass in load_classes("automaton")})
