"""Puts SQL to ZetaSQL, the analyzer that BigQuery is built on.

Reads a JSON list of cases, and prints a JSON list with the error of each, or "". A case has "sql", and may have
"tables" (for each "dataset.table", its columns as a STRUCT type) and "parameters" (each name's type).
With "holds", its SQL is an expression, which is evaluated and must be true.
"""

import json
import re
import sys
from typing import Any

from zetasql import types
from zetasql.api import Analyzer, Parser, PreparedExpression


def language() -> Any:
    options = types.LanguageOptions.maximum_features()
    feature = types.LanguageFeature
    not_in_bigquery = {
        feature.FEATURE_JSON_TYPE_COMPARISON,
        feature.FEATURE_ARRAY_EQUALITY,
        feature.FEATURE_ARRAY_ORDERING,
    }
    enabled = {*options.enabled_language_features, feature.FEATURE_ALTER_COLUMN_SET_DATA_TYPE} - not_in_bigquery
    options.enabled_language_features = list(enabled)
    options.product_mode = types.ProductMode.PRODUCT_EXTERNAL
    options.supported_statement_kinds = []  # which means all
    options.reserved_keywords = ["QUALIFY"]
    return options


LANGUAGE = language()
FUNCTIONS = types.ZetaSQLBuiltinFunctionOptions(language_options=LANGUAGE)


class Scope:
    """The tables, parameters and variables that a script's statements see."""

    def __init__(self, tables: dict[str, str], parameters: dict[str, str]) -> None:
        self.options = types.AnalyzerOptions(language_options=LANGUAGE)
        self.catalog = types.SimpleCatalog(name="project", builtin_function_options=FUNCTIONS)
        datasets: dict[str, list[Any]] = {}
        for path, columns in tables.items():
            dataset, name = path.split(".")
            fields = self.type(columns).struct_type.field
            made = [types.SimpleColumn(name=f.field_name, type=f.field_type, is_writable_column=True) for f in fields]
            datasets.setdefault(dataset, []).append(types.SimpleTable(name=name, column=made))
        self.catalog.catalog = [types.SimpleCatalog(name=name, table=found) for name, found in datasets.items()]
        for name, kind in parameters.items():
            self.options.query_parameters.append(types.AnalyzerOptions.QueryParameter(name=name, type=self.type(kind)))

    def type(self, name: str) -> Any:
        return Analyzer(self.options, self.catalog).analyze_expression(f"CAST(NULL AS {name})").type

    def declare(self, name: str, kind: str) -> None:
        constant = types.SimpleConstant(name_path=[name], type=self.type(kind), value=types.Value())
        self.catalog.constant.append(constant)

    def define(self, name: str, parameters: str, returns: str) -> None:
        def argument(kind: Any) -> Any:
            fixed = types.SignatureArgumentKind.ARG_TYPE_FIXED
            return types.FunctionArgumentType(kind=fixed, type=kind, num_occurrences=1)

        fields = self.type(f"STRUCT<{parameters}>").struct_type.field
        signature = types.FunctionSignature(
            argument=[argument(f.field_type) for f in fields], return_type=argument(self.type(returns))
        )
        function = types.Function(
            name_path=[name], group="UDF", mode=types.FunctionEnums.Mode.SCALAR, signature=[signature]
        )
        self.catalog.custom_function.append(function)

    def analyze(self, statement: str) -> None:
        """The analyzer knows no scripts, so of a script's own statements it gets the expressions."""
        if function := re.match(r"CREATE TEMP FUNCTION (\w+)\((.+)\) RETURNS (.+?) LANGUAGE js", statement):
            Analyzer(self.options, self.catalog).analyze_statement(statement)
            self.define(function[1], function[2], function[3])
        elif temporary := re.fullmatch(r"CREATE TEMP TABLE (\w+) AS (.+)", statement, re.DOTALL):
            query = Analyzer(self.options, self.catalog).analyze_statement(temporary[2])
            made = [types.SimpleColumn(name=c.name, type=c.column.type) for c in query.output_column_list]
            self.catalog.table.append(types.SimpleTable(name=temporary[1], column=made))
        elif declaration := re.fullmatch(r"DECLARE (.+) (\w+)", statement):
            for name in declaration[1].split(", "):
                self.declare(name, declaration[2])
        elif assignment := re.fullmatch(r"SET (.+?) = (.+)", statement, re.DOTALL):
            self.analyze(f"SELECT {assignment[1]} = {assignment[2]}")
        elif guard := re.fullmatch(r"IF ((?:NOT )?EXISTS .+) THEN RAISE .+; END IF", statement):
            self.analyze(f"SELECT 1 FROM (SELECT 1) WHERE {guard[1]}")
        elif not statement.startswith("IF @@row_count"):
            Analyzer(self.options, self.catalog).analyze_statement(statement)


def error_of(case: dict[str, Any]) -> str:
    try:
        scope = Scope(case.get("tables") or {}, case.get("parameters") or {})
        if case.get("holds"):
            with PreparedExpression(case["sql"], scope.options, scope.catalog) as expression:
                return "" if expression.execute().get_bool() else "it is false"
        Parser.parse_script_static(case["sql"], LANGUAGE)
        for statement in case["sql"].removesuffix(";").split(";\n"):
            scope.analyze(statement)
    except Exception as error:  # noqa: BLE001 - whatever it is, the test prints it
        return f"{type(error).__name__}: {error}"
    return ""


if __name__ == "__main__":
    json.dump([error_of(case) for case in json.load(sys.stdin)], sys.stdout)
