CREATE TABLE "landing"."orders" ("id" smallint NOT NULL, "n" integer NOT NULL, "s" character varying(3) NOT NULL, "amount" numeric(4,2), "status" integer NOT NULL, "at" timestamp(3) with time zone, "a`b]""c\" integer, "nested" jsonb, PRIMARY KEY ("id")); -- metadata_only

ALTER TABLE "landing"."orders" ALTER COLUMN "n" TYPE bigint; -- blocking
ALTER TABLE "landing"."orders" ALTER COLUMN "s" TYPE character varying(9); -- metadata_only
ALTER TABLE "landing"."orders" ALTER COLUMN "amount" TYPE numeric(30,10); -- blocking
ALTER TABLE "landing"."orders" ALTER COLUMN "at" TYPE timestamp with time zone; -- metadata_only

ALTER TABLE "landing"."orders" ALTER COLUMN "n" DROP NOT NULL; -- metadata_only
ALTER TABLE "landing"."orders" ALTER COLUMN "s" TYPE text; -- metadata_only
ALTER TABLE "landing"."orders" ADD COLUMN "__dpone__nc__status" text; -- metadata_only
ALTER TABLE "landing"."orders" ALTER COLUMN "status" DROP NOT NULL; -- metadata_only
ALTER TABLE "landing"."orders" ADD COLUMN "note" text DEFAULT E'it''s \\
'; -- metadata_only
ALTER TABLE "landing"."orders" ADD COLUMN "paid" boolean NOT NULL DEFAULT 'true'; -- metadata_only
ALTER TABLE "landing"."orders" ADD COLUMN "since" timestamp with time zone DEFAULT '2026-01-01 00:00:00+00:00'; -- metadata_only
ALTER TABLE "landing"."orders" ADD COLUMN "price" numeric(4,2) DEFAULT '1.5'; -- metadata_only
ALTER TABLE "landing"."orders" ADD COLUMN "raw" bytea DEFAULT E'\\xff00'; -- metadata_only
ALTER TABLE "landing"."orders" ADD COLUMN "tags" text[] DEFAULT '{"a"}'; -- metadata_only

