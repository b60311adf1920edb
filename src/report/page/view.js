// What differs between the page of a profile and that of a diff. This file has only types.

/** @import { State } from "./address.js" */
/** @import { Choice } from "./choice.js" */
/** @import { Tint } from "./colours.js" */
/** @import { Content } from "./dom.js" */
/** @import { FrameStyle } from "./flame.js" */
/** @import { Part } from "./model.js" */
/** @import { Sheet } from "./table.js" */

/**
 * @typedef {object} View
 * @property {() => [value: string, title: string][]} threads The menu's options. The first has all threads.
 * @property {(state: State) => Choice} choose Shows the state's thread and range, and returns the graph's samples.
 *   The members below are about that state.
 * @property {() => FrameStyle} frameStyle
 * @property {(found: Set<number> | null) => Sheet} sheet The table, of all rows or of a search's matches.
 * @property {() => number} firstPick The label that the panel is about until the reader chooses one, or -1.
 * @property {(label: number) => Tint} tintOf
 * @property {(part: Part) => number} sizeOf For sorting. It is 0 only if the part has no samples.
 * @property {(part: Part) => string} figureOf The part's share, in short.
 * @property {(label: number) => Content[][]} sharesOf The rows of the panel's table, each with its title first.
 * @property {(label: number) => void} showSource
 */

export {};
