// What the C++ in this folder has put into the page.

/**
 * @typedef {object} Run
 * @property {"time" | "samples" | "weight"} amount What weights measure.
 * @property {number} unit The weight of a second, or of 1 in an imported file.
 * @property {boolean} ordered
 * @property {boolean} weights The counts are no samples, so there are no intervals.
 * @property {boolean} blocked It has samples of blocked threads too.
 * @property {number} from In seconds.
 * @property {number} duration
 * @property {number} ticks
 * @property {number} steps The duration in the unit of the samples' times.
 * @property {number[]} changes The steps at which a new phase begins.
 * @property {string[]} phaseNames
 * @property {boolean} byOwn The table starts with own code.
 * @property {number[]} quantiles
 * @property {[missing: number, misplaced: number][]} doubts For all threads, and then for each: see Doubts in the C++.
 * @property {boolean} noSource
 * @property {{path: string, newer: boolean, lines: [number, string][] | null}[]} files
 * @property {{figures: string[][], bars: [string, string, number][]} | null} stops
 * @property {{pool: string, idle: boolean}[]} threads For each track.
 * @property {{track: number, from: number, to: number, lines: string[]}[]} stalls In steps.
 * @property {Listing[]} listings
 * @property {string} skidNote
 *
 * @typedef {object} Listing The disassembly of one function.
 * @property {string[]} functions The full names of those whose code is in it.
 * @property {[address: string, text: string, file: string, line: number, share: number][]} instructions
 *
 * @typedef {object} Change
 * @property {number} before A share.
 * @property {number} after
 * @property {number} change In the share, or if the case is by time, as a fraction of all the time before.
 * @property {number} low The interval of `change`.
 * @property {number} high
 * @property {string} verdict Empty if there is none.
 *
 * @typedef {{label: number, total: Change, self: Change, cause?: number}} DiffRow `cause` is the label that explains it.
 *
 * @typedef {object} Case What `pmp diff` says of the whole runs or one phase, in all threads or those of one name.
 * @property {string | null} thread
 * @property {string} phase
 * @property {boolean} leads It has the largest change of its thread.
 * @property {{from: number, to: number}[] | null} ranges Of a phase, for each run, in steps.
 * @property {string[][]} findings
 * @property {boolean} byTime
 * @property {number[] | null} seconds What a share of 100% stands for, before and after.
 * @property {DiffRow[]} own With library time charged to own code.
 * @property {DiffRow[]} all
 *
 * @typedef {object} Diff
 * @property {string[][]} sides
 * @property {boolean} intervals
 * @property {number} from In seconds.
 * @property {number} duration Of the longest run.
 * @property {number} steps
 * @property {[before: number, after: number]} runs How many. A track is a thread's number times all runs, plus a run's.
 * @property {Case[]} cases For each thread the whole runs, and then the phases. All threads together come first.
 *
 * @typedef {object} Label What a row or a bar stands for: usually a function.
 * @property {string} name As it is shown.
 * @property {string} [full] The whole name, if `name` is shortened.
 * @property {string} [call] Its name as a library call, if that is not `name`. Several labels may have the same.
 * @property {string} module
 * @property {string} place
 * @property {number} [line] Where it begins in its file.
 * @property {boolean} own It is the user's own code.
 *
 * @typedef {object} Data
 * @property {string} title
 * @property {string[]} headline
 * @property {string[][]} warnings
 * @property {string[][]} topics
 * @property {Label[]} labels
 * @property {string[]} tracks The titles of the threads.
 * @property {string} by What a label is.
 * @property {boolean} inverted
 * @property {Run} [run]
 * @property {Diff} [diff]
 * @property {string} packed
 */

/** @param {string} packed Columns of LEB128 numbers, each after its length, in gzip and base64. */
export async function unpack(packed) {
  const text = atob(packed);
  const zipped = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) zipped[i] = text.charCodeAt(i);
  const stream = new Blob([zipped]).stream().pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const columns = [];
  /** @type {Float64Array | null} */
  let column = null;
  for (let at = 0, filled = 0; at < bytes.length; ) {
    let value = 0;
    for (let scale = 1, byte = 128; byte >= 128; scale *= 128) {
      byte = bytes[at++];
      value += (byte & 127) * scale;
    }
    if (column && filled < column.length) {
      column[filled++] = value;
    } else {
      column = new Float64Array(value);
      columns.push(column);
      filled = 0;
    }
  }
  return columns;
}

/**
 * "main.c:12 · server"
 * @param {Label} label
 */
export function whereIs({ name, place, module }) {
  return [...new Set([place, module])].filter((text) => text !== "" && text !== name).join(" · ");
}
