CREATE TABLE [landing].[orders] ([id] smallint NOT NULL, [n] int NOT NULL, [s] nvarchar(6) NOT NULL, [amount] decimal(4,2) NULL, [status] int NOT NULL, [at] datetimeoffset(3) NULL, [a`b]]"c\] int NULL, [nested] nvarchar(max) NULL, PRIMARY KEY ([id])); -- metadata_only

ALTER TABLE [landing].[orders] ALTER COLUMN [n] bigint NOT NULL; -- blocking
ALTER TABLE [landing].[orders] ALTER COLUMN [s] nvarchar(18) NOT NULL; -- metadata_only
ALTER TABLE [landing].[orders] ALTER COLUMN [amount] decimal(30,10) NULL; -- blocking
ALTER TABLE [landing].[orders] ALTER COLUMN [at] datetimeoffset(6) NULL; -- blocking

ALTER TABLE [landing].[orders] ALTER COLUMN [n] bigint NULL; -- metadata_only
ALTER TABLE [landing].[orders] ALTER COLUMN [s] nvarchar(max) NOT NULL; -- blocking
ALTER TABLE [landing].[orders] ADD [__dpone__nc__status] nvarchar(max) NULL; -- metadata_only
ALTER TABLE [landing].[orders] ALTER COLUMN [status] int NULL; -- metadata_only
ALTER TABLE [landing].[orders] ADD [note] nvarchar(max) NULL DEFAULT (CAST(N'' AS nvarchar(max)) + N'it''s \' + N'
') WITH VALUES; -- blocking
ALTER TABLE [landing].[orders] ADD [paid] bit NOT NULL DEFAULT 1; -- blocking
ALTER TABLE [landing].[orders] ADD [since] datetimeoffset(6) NULL DEFAULT '2026-01-01 00:00:00+00:00' WITH VALUES; -- blocking
ALTER TABLE [landing].[orders] ADD [price] decimal(4,2) NULL DEFAULT '1.5' WITH VALUES; -- blocking
ALTER TABLE [landing].[orders] ADD [raw] varbinary(max) NULL DEFAULT 0xff00 WITH VALUES; -- blocking
ALTER TABLE [landing].[orders] ADD [tags] nvarchar(max) NULL DEFAULT N'["a"]' WITH VALUES; -- blocking

