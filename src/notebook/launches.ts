/** The launches that this process's cells have under way, so that the kernel can outwait them. */
const underWay = new Set<Promise<unknown>>();

export function trackLaunch<T>(launch: Promise<T>): Promise<T> {
  underWay.add(launch);
  return launch.finally(() => underWay.delete(launch));
}

export async function launchesEnded(): Promise<void> {
  await Promise.allSettled(underWay);
}
