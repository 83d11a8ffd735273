-- Each step runs once: the key `schema` counts those that are done.
local steps = {
  { "HSET", "stock", "apples", 3 },
  { "HSET", "stock", "pears", 5 },
}
for number = tonumber(redis.call("GET", "schema") or 0) + 1, #steps do
  redis.call(unpack(steps[number]))
  redis.call("SET", "schema", number)
end
return "schema " .. redis.call("GET", "schema")
