import { byId } from "./dom.js";
/** @import { Content } from "./dom.js" */

const POINTER_GAP_PIXELS = 14;
const EDGE_GAP_PIXELS = 4;

/**
 * Shows numbers beside a point of the window, on the side where they fit.
 * @param {{clientX: number, clientY: number}} point
 * @param {Content[] | null} content Null only moves the tooltip.
 */
export function showTooltip({ clientX, clientY }, content) {
  const tooltip = byId("tooltip");
  if (content) tooltip.replaceChildren(...content);
  tooltip.hidden = false;
  const { clientWidth, clientHeight } = document.documentElement;
  const { offsetWidth, offsetHeight } = tooltip;
  const below = clientY + POINTER_GAP_PIXELS;
  const left = Math.min(clientX + POINTER_GAP_PIXELS, clientWidth - offsetWidth - EDGE_GAP_PIXELS);
  const top = below + offsetHeight + EDGE_GAP_PIXELS <= clientHeight ? below : clientY - POINTER_GAP_PIXELS - offsetHeight;
  tooltip.style.translate = `${Math.round(Math.max(left, 0))}px ${Math.round(Math.max(top, 0))}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
