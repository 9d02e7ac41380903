// The flatbuffer that heads an Arrow message. The Arrow library believes the length of each list in it, so one
// damaged byte could have it allocate until the process dies. Numbers are places in a vtable, from Arrow's schemas.
const MESSAGE = { headerType: 6, header: 8, bodyLength: 10, metadata: 12 };
const SCHEMA = { fields: 6, metadata: 8 };
const FIELD = { typeId: 8, type: 10, children: 14, metadata: 16 };
const RECORD_BATCH_LISTS = [6, 8, 12];
const UNION_TYPE_IDS = 6;

const SCHEMA_HEADER = 1;
const RECORD_BATCH_HEADER = 3;
const UNION_TYPE = 14;
const OFFSET_BYTES = 4;

/** Each method throws a RangeError if it is led out of the bytes, or to more items than they could hold. */
class Flatbuffer {
  readonly #bytes: Buffer;
  #roomForItems: number;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
    this.#roomForItems = bytes.length / OFFSET_BYTES;
  }

  follow(reference: number): number {
    return reference + this.#bytes.readInt32LE(reference);
  }

  /** Where the table keeps that field, if it has it. */
  find(table: number, slot: number): number | undefined {
    const vtable = table - this.#bytes.readInt32LE(table);
    const offset = slot < this.#bytes.readInt16LE(vtable) ? this.#bytes.readInt16LE(vtable + slot) : 0;
    return offset === 0 ? undefined : table + offset;
  }

  byte(table: number, slot: number): number {
    const at = this.find(table, slot);
    return at === undefined ? 0 : this.#bytes.readUInt8(at);
  }

  child(table: number, slot: number): number {
    return this.follow(this.find(table, slot) ?? -1);
  }

  lengthOfList(table: number, slot: number): number {
    const length =
      this.find(table, slot) === undefined ? 0 : this.#bytes.readUInt32LE(this.child(table, slot));
    this.#roomForItems -= length;
    if (this.#roomForItems < 0) throw new RangeError('the lists are longer than the message');
    return length;
  }

  tables(table: number, slot: number): number[] {
    return Array.from({ length: this.lengthOfList(table, slot) }, (_, index) =>
      this.follow(this.child(table, slot) + (index + 1) * OFFSET_BYTES),
    );
  }
}

function checkFields(buffer: Flatbuffer, table: number, slot: number): void {
  for (const field of buffer.tables(table, slot)) {
    buffer.lengthOfList(field, FIELD.metadata);
    if (buffer.byte(field, FIELD.typeId) === UNION_TYPE)
      buffer.lengthOfList(buffer.child(field, FIELD.type), UNION_TYPE_IDS);
    checkFields(buffer, field, FIELD.children);
  }
}

/** Nothing unless this is a schema or a record batch whose lists fit in it. */
export function bodyLengthOf(metadata: Buffer): number | undefined {
  try {
    const buffer = new Flatbuffer(metadata);
    const message = buffer.follow(0);
    const header = buffer.child(message, MESSAGE.header);
    const type = buffer.byte(message, MESSAGE.headerType);
    if (type === SCHEMA_HEADER) {
      buffer.lengthOfList(header, SCHEMA.metadata);
      checkFields(buffer, header, SCHEMA.fields);
    } else if (type === RECORD_BATCH_HEADER) {
      buffer.lengthOfList(message, MESSAGE.metadata);
      for (const slot of RECORD_BATCH_LISTS) buffer.lengthOfList(header, slot);
    } else {
      return undefined;
    }
    const at = buffer.find(message, MESSAGE.bodyLength);
    return at === undefined ? 0 : Number(metadata.readBigUInt64LE(at));
  } catch {
    return undefined;
  }
}
