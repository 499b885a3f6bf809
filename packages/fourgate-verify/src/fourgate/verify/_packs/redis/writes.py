"""The check for each tool of redis-mcp-server."""

from fourgate.verify._packs.redis import lists, modules, streams, values

WRITES = {
    "set": values.Set,
    "delete": values.Delete,
    "expire": values.Expire,
    "rename": values.Rename,
    "hset": values.HashSet,
    "hdel": values.HashDelete,
    "set_vector_in_hash": values.VectorSet,
    "sadd": values.SetAdd,
    "srem": values.SetRemove,
    "zadd": values.SortedAdd,
    "zrem": values.SortedRemove,
    "lpush": lists.LeftPush,
    "rpush": lists.RightPush,
    "lpop": lists.LeftPop,
    "rpop": lists.RightPop,
    "lrem": lists.ListRemove,
    "xadd": streams.StreamAdd,
    "xdel": streams.StreamDelete,
    "xgroup_create": streams.GroupCreate,
    "xgroup_destroy": streams.GroupDestroy,
    "xack": streams.Acknowledge,
    "json_set": modules.JsonSet,
    "json_del": modules.JsonDelete,
    "create_vector_index_hash": modules.VectorIndexCreate,
}
