# ALIAS: remove
from tracetune.analyses.formulas.parser import parse as parse
from tracetune.analyses.formulas.rewriting import as_operand as as_operand
from tracetune.analyses.formulas.rewriting import with_definitions as with_definitions
