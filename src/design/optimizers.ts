export * from "../workloads/trainer/optimizers";
