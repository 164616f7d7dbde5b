CREATE TABLE "landing_orders" ("id" SMALLINT NOT NULL, "n" INT NOT NULL, "s" VARCHAR(3) NOT NULL, "amount" DECIMAL_TEXT(4,2), "status" INT NOT NULL, "at" TIMESTAMPTZ_TEXT(3), "a`b]""c\" INT, "nested" JSON_TEXT, PRIMARY KEY ("id")); -- metadata_only

PRAGMA writable_schema = ON; -- metadata_only
UPDATE sqlite_schema SET sql = replace(sql, '"n" INT', '"n" BIGINT') WHERE type = 'table' AND name = 'landing_orders'; -- metadata_only
PRAGMA writable_schema = RESET; -- metadata_only
CREATE VIEW driftgate_reload AS SELECT 1; -- metadata_only
DROP VIEW driftgate_reload; -- metadata_only
PRAGMA writable_schema = ON; -- metadata_only
UPDATE sqlite_schema SET sql = replace(sql, '"s" VARCHAR(3)', '"s" VARCHAR(9)') WHERE type = 'table' AND name = 'landing_orders'; -- metadata_only
PRAGMA writable_schema = RESET; -- metadata_only
CREATE VIEW driftgate_reload AS SELECT 1; -- metadata_only
DROP VIEW driftgate_reload; -- metadata_only
PRAGMA writable_schema = ON; -- metadata_only
UPDATE sqlite_schema SET sql = replace(sql, '"amount" DECIMAL_TEXT(4,2)', '"amount" DECIMAL_TEXT(30,10)') WHERE type = 'table' AND name = 'landing_orders'; -- metadata_only
PRAGMA writable_schema = RESET; -- metadata_only
CREATE VIEW driftgate_reload AS SELECT 1; -- metadata_only
DROP VIEW driftgate_reload; -- metadata_only
PRAGMA writable_schema = ON; -- metadata_only
UPDATE sqlite_schema SET sql = replace(sql, '"at" TIMESTAMPTZ_TEXT(3)', '"at" TIMESTAMPTZ_TEXT(6)') WHERE type = 'table' AND name = 'landing_orders'; -- metadata_only
PRAGMA writable_schema = RESET; -- metadata_only
CREATE VIEW driftgate_reload AS SELECT 1; -- metadata_only
DROP VIEW driftgate_reload; -- metadata_only

ALTER TABLE "landing_orders" ALTER COLUMN "n" DROP NOT NULL; -- metadata_only
PRAGMA writable_schema = ON; -- metadata_only
UPDATE sqlite_schema SET sql = replace(sql, '"s" VARCHAR(3)', '"s" TEXT') WHERE type = 'table' AND name = 'landing_orders'; -- metadata_only
PRAGMA writable_schema = RESET; -- metadata_only
CREATE VIEW driftgate_reload AS SELECT 1; -- metadata_only
DROP VIEW driftgate_reload; -- metadata_only
ALTER TABLE "landing_orders" ADD COLUMN "__dpone__nc__status" TEXT; -- metadata_only
ALTER TABLE "landing_orders" ALTER COLUMN "status" DROP NOT NULL; -- metadata_only
ALTER TABLE "landing_orders" ADD COLUMN "note" TEXT DEFAULT 'it''s \
'; -- metadata_only
ALTER TABLE "landing_orders" ADD COLUMN "paid" BOOLEAN NOT NULL DEFAULT 1; -- metadata_only
ALTER TABLE "landing_orders" ADD COLUMN "since" TIMESTAMPTZ_TEXT(6) DEFAULT '2026-01-01 00:00:00+00:00'; -- metadata_only
ALTER TABLE "landing_orders" ADD COLUMN "price" DECIMAL_TEXT(4,2) DEFAULT '1.5'; -- metadata_only
ALTER TABLE "landing_orders" ADD COLUMN "raw" BLOB DEFAULT x'ff00'; -- metadata_only
ALTER TABLE "landing_orders" ADD COLUMN "tags" JSON_TEXT DEFAULT '["a"]'; -- metadata_only

