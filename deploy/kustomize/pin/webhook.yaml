apiVersion: v1
kind: Service
metadata:
  name: reseat-pin
  namespace: reseat
spec:
  selector:
    app.kubernetes.io/name: reseat
    app.kubernetes.io/instance: reseat
  ports:
    - {name: pin, port: 443, targetPort: pin, appProtocol: https}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: reseat-pin
  annotations:
    cert-manager.io/inject-ca-from: reseat/reseat-pin
webhooks:
  - name: pin.reseat.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: reseat, name: reseat-pin, path: /pin, port: 443}
    # Pods are created whatever becomes of reseat.
    failurePolicy: Ignore
    timeoutSeconds: 2
    sideEffects: NoneOnDryRun
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
    matchConditions:
      - name: could-be-pinned
        expression: >-
          request.dryRun ? 'reseat.dev/probe' in object.metadata.?labels.orValue({}) :
          !has(object.spec.nodeName) &&
          object.metadata.?annotations[?'reseat.dev/enabled'].orValue('') != 'false' &&
          object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) && o.kind != 'DaemonSet')
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: reseat-pin
  namespace: reseat
spec:
  secretName: reseat-pin-issued
  dnsNames: [reseat-pin.reseat.svc]
  duration: 8760h
  issuerRef: {name: reseat-pin}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: reseat-pin
  namespace: reseat
spec:
  selfSigned: {}
