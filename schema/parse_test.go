package schema

import (
	"strings"
	"testing"
)

func TestTypeNames(t *testing.T) {
	for system, names := range map[System]map[string]string{
		"": {
			"FLOAT": "float32", "STRING": "text", "Double  Precision": "float64", " DECIMAL ( 12 , 2 ) ": "decimal(12,2)", "int8": "int64",
			"float(53)": "float64", "nvarchar(max)": "text", "varchar(0)": "unknown", "decimal(2,5)": "unknown", "decimal(-1)": "unknown",
			"timestamp(10)": "unknown", "uuid(4)": "unknown", "blorb": "unknown", "blorb[]": "unknown", "int(": "unknown", "int)": "unknown", "": "unknown",
			"struct<a int, a int>": "unknown", strings.Repeat("array<", 70) + "int" + strings.Repeat(">", 70): "unknown",
		},
		"postgres": {
			"character varying(20)": "text(20)", "int4": "int32", "text[]": "array<text>", "_int8": "array<int64>", "integer ARRAY": "array<int32>",
			"numeric(3,5)": "decimal(5,5)", "numeric(3,-2)": "decimal(5,0)", "pg_catalog.int4": "int32",
			"money": "decimal(19,2)", "float": "float64", "numeric": "decimal", "char(3)": "char(3)", "bpchar": "text", "inet": "text",
			"timestamp(3) with time zone": "instant(3)", "timestamp without time zone": "timestamp(6)", "time with time zone": "text",
			"interval day to second(3)": "interval(3)", "numeric(5,2)[][]": "array<array<decimal(5,2)>>", "hstore": "map<text, text>", "bytea": "bytes",
		},
		"mssql": {
			"uniqueidentifier": "uuid", "sql_variant": "text", "tinyint": "uint8", "bit": "boolean", "money": "decimal(19,4)", "float": "float64",
			"float(24)": "float32", "datetime": "timestamp(3)", "datetime2": "timestamp(7)", "datetimeoffset(3)": "instant(3)", "timestamp": "bytes(8)",
			"decimal": "decimal(18,0)", "varbinary(max)": "bytes", "int identity": "int32",
		},
		"mysql": {
			"int unsigned": "uint32", "BIGINT(20) UNSIGNED ZEROFILL": "uint64", "mediumint": "int24", "enum('a,b','c)')": "text", "datetime": "timestamp(0)",
			"timestamp(6)": "instant(6)", "varchar(5) character set utf8mb4 collate utf8mb4_bin": "text(5)", "decimal(8,2) unsigned": "decimal(8,2)",
		},
		"clickhouse": {
			"Int8": "int8", "UInt256": "uint256", "Nullable(Int32)": "int32", "LowCardinality(Nullable(String))": "text", `Enum8('a\'(' = 1, 'b' = 2)`: "text",
			"DateTime64(3, 'UTC')": "instant(3)", "DateTime('Asia/Tokyo')": "instant(0)", "DateTime('Mars/Olympus')": "unknown", "Decimal64(4)": "decimal(18,4)",
			"Array(Nullable(UInt8))": "array<uint8>", "Map(String, Array(Float32))": "map<text, array<float32>>", "FixedString(2)": "text(2)",
			"Tuple(a Int16, `b c` Date32)": "struct<a int16, b c date>", "Tuple(Int16, Decimal(4, 2))": "struct<_1 int16, _2 decimal(4,2)>",
			"Nested(a Bool)": "array<struct<a boolean>>",
		},
		"bigquery": {
			"INT": "int64", "FLOAT": "float64", "NUMERIC": "decimal(38,9)", "NUMERIC(10)": "decimal(10,0)", "BIGNUMERIC": "decimal(77,38)", "STRING(20)": "text(20)",
			"TIMESTAMP": "instant(6)", "DATETIME": "timestamp(6)",
			"ARRAY<STRUCT<id INT64 NOT NULL, tags ARRAY<STRING>, n NUMERIC(5, 2)>>": "array<struct<id int64, tags array<text>, n decimal(5,2)>>",
		},
	} {
		for name, want := range names {
			if got := system.Type(name).String(); got != want {
				t.Errorf("%s %q is %s, want %s", system, name, got, want)
			}
		}
	}
}

func TestANullableWrapperMakesAColumnNullable(t *testing.T) {
	for name, want := range map[string]bool{"Int8": false, "Nullable(Int8)": true, "LowCardinality(Nullable(String))": true, "Array(Nullable(Int8))": false} {
		if got := System("clickhouse").Column("c", name, false).Nullable; got != want {
			t.Errorf("%s: nullable is %v", name, got)
		}
	}
}

func FuzzAKnownTypeHoldsItself(f *testing.F) {
	for _, seed := range []string{"Map(String, Tuple(a Int8))", "numeric(5,2)[]", "DateTime64(3, 'UTC')", "struct<`a` char(3)>"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		for system := range systemTypes {
			if parsed := system.Type(name); parsed.Holds(parsed) != (parsed.Kind != Unknown) {
				t.Errorf("%s %q is %s", system, name, parsed)
			}
		}
	})
}
