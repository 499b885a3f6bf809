"""The check for each tool of mongodb-mcp-server."""

from fourgate.verify._packs.mongodb import catalog, changes, pipelines

WRITES = {
    "insert-many": changes.InsertMany,
    "update-many": changes.UpdateMany,
    "delete-many": changes.DeleteMany,
    "create-collection": catalog.CreateCollection,
    "rename-collection": catalog.RenameCollection,
    "drop-collection": catalog.DropCollection,
    "drop-database": catalog.DropDatabase,
    "create-index": catalog.CreateIndex,
    "drop-index": catalog.DropIndex,
    "aggregate": pipelines.Aggregate,
    "aggregate-db": pipelines.Aggregate,
}
