export type Random = ReturnType<typeof seededRandom>;

/** Seeded draws: a Weyl sequence through a 32-bit mixer, made normal by the Box-Muller transform. */
export function seededRandom(seed: number) {
  let state = mix(seed);
  const uniform = (): number => {
    state = (state + 0x9e3779b9) | 0;
    return ((mix(state) >>> 0) + 0.5) / 2 ** 32;
  };
  const normal = (): number => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  /** Student's t with 3 degrees of freedom, scaled to a standard deviation of 1. */
  const heavy = (): number => normal() / Math.hypot(normal(), normal(), normal());
  /** An exponential, centred: mostly a little low, and now and then far too high. */
  const skewed = (): number => -Math.log(uniform()) - 1;
  return { normal, heavy, skewed };
}

function mix(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}
