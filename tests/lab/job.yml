---
# A job that keeps two 910B nodes busy until it is deleted.
apiVersion: batch/v1
kind: Job
metadata: {name: pretrain}
spec:
  parallelism: 2
  completions: 2
  template:
    metadata:
      labels: {app: pretrain}
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers:
        - name: train
          image: lab.invalid/busybox:1
          command: [sleep, "9999999"]
          resources: {limits: {huawei.com/Ascend910: 8}}
