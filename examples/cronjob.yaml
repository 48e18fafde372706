# Runs clickrank each night on Kubernetes. The ConfigMap `clickrank` holds config.yaml, whose workdir and
# data.path are in a bucket. The Secret `clickrank-s3` holds the AWS_* variables.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: clickrank
spec:
  schedule: "30 4 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      podFailurePolicy:
        rules:
          - action: FailJob # A wrong config or log would fail again.
            onExitCodes: {containerName: run, operator: In, values: [2]}
            onPodConditions: []
      template:
        spec:
          restartPolicy: Never
          securityContext: {runAsUser: 10001}
          containers:
            - name: run
              image: registry.example/clickrank:latest
              # Exit code 3 is a hold: the job is done, and the live model stays.
              # The shell is process 1, so it has to pass SIGTERM on.
              command:
                - sh
                - -c
                - |
                  clickrank run /etc/clickrank/config.yaml --json &
                  trap 'kill -TERM $!; wait $!; exit $?' TERM
                  wait $!
                  code=$?
                  [ $code = 3 ] || exit $code
              envFrom:
                - secretRef: {name: clickrank-s3}
              resources:
                requests: {cpu: "4", memory: 8Gi}
              volumeMounts:
                - {name: config, mountPath: /etc/clickrank}
          volumes:
            - name: config
              configMap: {name: clickrank}
