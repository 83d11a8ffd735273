// What there is to say of a node, or of one of its attempts.

import { bytes, duration } from "../common/format.js";

export const usageWords = ({ cpuSeconds, peakMemoryBytes }) =>
  `${duration(cpuSeconds * 1000)} of CPU, ${bytes(peakMemoryBytes)} of memory`;

/** What its state leaves unsaid. */
export function why({ state, reason, exitCode, blockedBy, attempts = [], lock, isReady, isService }) {
  if (state === "waiting" && lock) return `for the lock ${lock.name}`;
  if (state === "running" && isService) return isReady ? "ready" : "not ready yet";
  if (blockedBy) return `by ${blockedBy.split("/").pop()}`;
  if (reason === "exit") return `exit ${exitCode}`;
  return reason ?? (attempts.length > 1 ? `attempt ${attempts.length}` : "");
}
