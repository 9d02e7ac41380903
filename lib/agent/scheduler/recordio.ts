// RecordIO: each record is its length in bytes, a newline, and its JSON.

/** In ASCII, because some clients take the length for a count of characters. */
export function toRecord(value: object): string {
  const json = JSON.stringify(value).replace(
    /[^ -~]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  return `${json.length}\n${json}`;
}

export async function* readRecords(chunks: AsyncIterable<Buffer>): AsyncGenerator<unknown> {
  let unread = Buffer.alloc(0);
  for await (const chunk of chunks) {
    unread = Buffer.concat([unread, chunk]);
    for (let newline = unread.indexOf('\n'); newline >= 0; newline = unread.indexOf('\n')) {
      const end = newline + 1 + Number(unread.toString('latin1', 0, newline));
      if (end > unread.length) break;
      yield JSON.parse(unread.toString('utf8', newline + 1, end));
      unread = unread.subarray(end);
    }
  }
}
