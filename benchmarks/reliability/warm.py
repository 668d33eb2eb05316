"""Imported once by the process that measured ones are forked from, so that they start warm."""

from plserve_models.training import warming

warming.warm_up()
warming.compile_the_rest()
