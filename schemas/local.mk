schemadir = $(pkgdatadir)/schemas
dist_schema_DATA = %D%/report.schema.json %D%/rpc.schema.json
