-- to at text!
ALTER TABLE [dbo].[t] ADD [driftgate_converted] nvarchar(max) NULL
IF EXISTS (SELECT 1 FROM [dbo].[t] WHERE CASE WHEN [at] IS NOT NULL AND (TRY_CONVERT(datetime2(0), TRY_CONVERT(nvarchar(max), [at], 126)) IS NULL OR CONVERT(varbinary(max), TRY_CONVERT(datetime2(0), TRY_CONVERT(nvarchar(max), [at], 126))) <> CONVERT(varbinary(max), [at])) THEN 1 END IS NOT NULL) THROW 50000, N'a value would not come back unchanged from its column''s conversion', 1
IF EXISTS (SELECT 1 FROM sys.database_permissions WHERE class = 1 AND major_id = OBJECT_ID(N'[dbo].[t]') AND COL_NAME(major_id, minor_id) = N'at') THROW 50000, N'the column has permissions of its own, which a conversion would lose', 1
UPDATE [dbo].[t] SET [driftgate_converted] = TRY_CONVERT(nvarchar(max), [at], 126)
ALTER TABLE [dbo].[t] ALTER COLUMN [driftgate_converted] nvarchar(max) NOT NULL
ALTER TABLE [dbo].[t] DROP COLUMN [at]
EXEC sp_rename N'[dbo].[t].[driftgate_converted]', N'at', 'COLUMN'
SELECT COUNT_BIG([at]), COUNT_BIG(CASE WHEN [at] IS NOT NULL AND (TRY_CONVERT(datetime2(0), TRY_CONVERT(nvarchar(max), [at], 126)) IS NULL OR CONVERT(varbinary(max), TRY_CONVERT(datetime2(0), TRY_CONVERT(nvarchar(max), [at], 126))) <> CONVERT(varbinary(max), [at])) THEN 1 END) FROM [dbo].[t]

-- to f text
ALTER TABLE [dbo].[t] ADD [driftgate_converted] nvarchar(max) NULL
IF EXISTS (SELECT 1 FROM [dbo].[t] WHERE CASE WHEN [f] IS NOT NULL AND (TRY_CONVERT(float, TRY_CONVERT(nvarchar(max), [f], 3)) IS NULL OR CONVERT(varbinary(max), TRY_CONVERT(float, TRY_CONVERT(nvarchar(max), [f], 3))) <> CONVERT(varbinary(max), [f])) THEN 1 END IS NOT NULL) THROW 50000, N'a value would not come back unchanged from its column''s conversion', 1
IF EXISTS (SELECT 1 FROM sys.database_permissions WHERE class = 1 AND major_id = OBJECT_ID(N'[dbo].[t]') AND COL_NAME(major_id, minor_id) = N'f') THROW 50000, N'the column has permissions of its own, which a conversion would lose', 1
UPDATE [dbo].[t] SET [driftgate_converted] = TRY_CONVERT(nvarchar(max), [f], 3)
ALTER TABLE [dbo].[t] DROP COLUMN [f]
EXEC sp_rename N'[dbo].[t].[driftgate_converted]', N'f', 'COLUMN'
SELECT COUNT_BIG([f]), COUNT_BIG(CASE WHEN [f] IS NOT NULL AND (TRY_CONVERT(float, TRY_CONVERT(nvarchar(max), [f], 3)) IS NULL OR CONVERT(varbinary(max), TRY_CONVERT(float, TRY_CONVERT(nvarchar(max), [f], 3))) <> CONVERT(varbinary(max), [f])) THEN 1 END) FROM [dbo].[t]

-- to n varchar(3)
ALTER TABLE [dbo].[t] ADD [driftgate_converted] nvarchar(6) NULL
IF EXISTS (SELECT 1 FROM [dbo].[t] WHERE CASE WHEN (n * 2
) IS NOT NULL AND (TRY_CONVERT(nvarchar(6), (n * 2
)) IS NULL OR DATALENGTH(TRY_CONVERT(nvarchar(6), (n * 2
))) < DATALENGTH(TRY_CONVERT(nvarchar(max), (n * 2
)))) THEN 1 END IS NOT NULL) THROW 50000, N'a value would not come back unchanged from its column''s conversion', 1
IF EXISTS (SELECT 1 FROM sys.database_permissions WHERE class = 1 AND major_id = OBJECT_ID(N'[dbo].[t]') AND COL_NAME(major_id, minor_id) = N'n') THROW 50000, N'the column has permissions of its own, which a conversion would lose', 1
UPDATE [dbo].[t] SET [driftgate_converted] = TRY_CONVERT(nvarchar(6), (n * 2
))
ALTER TABLE [dbo].[t] DROP COLUMN [n]
EXEC sp_rename N'[dbo].[t].[driftgate_converted]', N'n', 'COLUMN'
SELECT COUNT_BIG([n]), COUNT_BIG(CASE WHEN (n * 2
) IS NOT NULL AND (TRY_CONVERT(nvarchar(6), (n * 2
)) IS NULL OR DATALENGTH(TRY_CONVERT(nvarchar(6), (n * 2
))) < DATALENGTH(TRY_CONVERT(nvarchar(max), (n * 2
)))) THEN 1 END) FROM [dbo].[t]

-- to n float8
ALTER TABLE [dbo].[t] ADD [driftgate_converted] float NULL
IF EXISTS (SELECT 1 FROM [dbo].[t] WHERE CASE WHEN ([has] IS NOT NULL AND [has] = 1) OR ([has] IS NULL AND [f] IS NOT NULL) THEN NULL ELSE CASE WHEN [n] IS NOT NULL AND (TRY_CONVERT(int, TRY_CONVERT(float, [n])) IS NULL OR CONVERT(varbinary(max), TRY_CONVERT(int, TRY_CONVERT(float, [n]))) <> CONVERT(varbinary(max), [n])) THEN 1 END END IS NOT NULL) THROW 50000, N'a value would not come back unchanged from its column''s conversion', 1
IF EXISTS (SELECT 1 FROM sys.database_permissions WHERE class = 1 AND major_id = OBJECT_ID(N'[dbo].[t]') AND COL_NAME(major_id, minor_id) = N'n') THROW 50000, N'the column has permissions of its own, which a conversion would lose', 1
UPDATE [dbo].[t] SET [driftgate_converted] = CASE WHEN ([has] IS NOT NULL AND [has] = 1) OR ([has] IS NULL AND [f] IS NOT NULL) THEN [f] ELSE TRY_CONVERT(float, [n]) END
ALTER TABLE [dbo].[t] DROP COLUMN [f]
ALTER TABLE [dbo].[t] DROP COLUMN [has]
ALTER TABLE [dbo].[t] DROP COLUMN [n]
EXEC sp_rename N'[dbo].[t].[driftgate_converted]', N'n', 'COLUMN'
SELECT COUNT_BIG(CASE WHEN ([has] IS NOT NULL AND [has] = 1) OR ([has] IS NULL AND [f] IS NOT NULL) THEN NULL ELSE [n] END), COUNT_BIG(CASE WHEN ([has] IS NOT NULL AND [has] = 1) OR ([has] IS NULL AND [f] IS NOT NULL) THEN NULL ELSE CASE WHEN [n] IS NOT NULL AND (TRY_CONVERT(int, TRY_CONVERT(float, [n])) IS NULL OR CONVERT(varbinary(max), TRY_CONVERT(int, TRY_CONVERT(float, [n]))) <> CONVERT(varbinary(max), [n])) THEN 1 END END) FROM [dbo].[t]

