// Calls the server, and reads its messages as they come. `src/explore/reply.rs` has their form.

const STOPPED =
  "The explorer's server does not answer. If it has stopped, start it again, and add this address's part from # on to the new one. Your edits are kept here.";

export class Failure extends Error {
  /**
   * @param {string} message
   * @param {Place | null} place
   * @param {boolean} isOfConnection
   */
  constructor(message, place = null, isOfConnection = false) {
    super(message);
    this.place = place;
    this.isOfConnection = isOfConnection;
  }
}

class Reader {
  /** @param {ReadableStream<Uint8Array>} stream */
  constructor(stream) {
    this.source = stream.getReader();
    /** @type {Uint8Array} */
    this.rest = new Uint8Array();
  }

  /** @param {number} length */
  async take(length) {
    const bytes = new Uint8Array(length);
    for (let filled = 0; filled < length; ) {
      if (this.rest.length === 0) {
        const { value } = await this.source.read().catch(() => ({ value: undefined }));
        if (!value) throw new Failure(STOPPED, null, true);
        this.rest = value;
      }
      const piece = this.rest.subarray(0, length - filled);
      bytes.set(piece, filled);
      filled += piece.length;
      this.rest = this.rest.subarray(piece.length);
    }
    return bytes.buffer;
  }
}

/**
 * Resolves to the server's refusal, or to `null` if the call has ended well or was aborted. Aborting stops its work.
 * @param {string} name
 * @param {unknown} body
 * @param {Listener} listener
 * @param {AbortSignal | null} signal
 * @returns {Promise<Failure | null>}
 */
export async function call(name, body, listener, signal = null) {
  try {
    const response = await fetch(name, { method: "POST", body: JSON.stringify(body), signal }).catch(() => null);
    if (!response?.body) throw new Failure(STOPPED, null, true);
    if (!response.ok) throw new Failure(await response.text().catch(() => STOPPED), null, response.status === 403);
    const reader = new Reader(response.body);
    for (;;) {
      const lengths = new DataView(await reader.take(8));
      /** @type {Message} */
      const message = JSON.parse(new TextDecoder().decode(await reader.take(lengths.getUint32(0, true))));
      const payload = await reader.take(lengths.getUint32(4, true));
      if (message.kind === "end" || signal?.aborted) return null;
      if (message.kind === "error") throw new Failure(message.message, message.place);
      listener(message, payload);
    }
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return signal?.aborted ? null : error;
  }
}

/**
 * @param {string | null} study
 * @param {string | null} text
 * @returns {Promise<Outline | Failure>}
 */
export async function readOutline(study, text) {
  /** @type {Outline[]} */
  const found = [];
  const failure = await call("outline", { study, text }, (message) => {
    if (message.kind === "outline") found.push(message);
  });
  return failure ?? found[0];
}
