// This applies one key's changes in order, as "Order" in package sinks says. The stored row, if any, comes first, with
// a negative place. The result has a row for each change whose cells may still count, or else for the last change.
const known = (p) => p !== null && (p.length === length || p.length === maxLength)
const stream = (p) => p.slice(streamAt, offsetAt)
const wins = (change, row) => {
  if (change.version !== null && row.version !== null && change.version !== row.version) {
    return change.version > row.version
  }
  return !known(row.position) || change.position >= row.position || stream(change.position) === stream(row.position)
}
const won = (at, stored) => {
  if (!known(stored)) return at
  return at + (stream(at) === stream(stored) ? stored.slice(length) : stored.slice(streamAt, length))
}
const lost = (at, stored) => (known(stored) ? stored.slice(0, length) + at.slice(streamAt) : at)

let row = null
let anew = true
let places = []
for (const change of changes) {
  if (change.place < 0) {
    row = { version: change.version, position: change.position }
    anew = false
  } else if (row === null && (change.loses || change.deletes)) {
    continue
  } else if (row !== null && (change.loses || !wins(change, row))) {
    row.position = lost(change.position, row.position)
  } else if (change.deletes && !soft) {
    row = null
    anew = true
    places = []
  } else {
    row = row || { version: null, position: null }
    if (change.version !== null || !change.keeps_version) row.version = change.version
    row.position = won(change.position, row.position)
    places.push(change.place)
  }
}
const writes = places.length > 0
if (!writes) places.push(changes[changes.length - 1].place)
const position = (row && row.position) || ""
return places.map((place) => ({ place, anew, gone: row === null, writes, position }))
