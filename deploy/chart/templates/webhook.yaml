{{- if include "reseat.pins" . }}
{{- $name := printf "%s-pin" (include "reseat.fullname" .) }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $secret := include "reseat.pinSecret" . }}
{{- $labels := include "reseat.labels" . | fromYaml }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace "labels" $labels }}
{{- $authority := "" }}
apiVersion: v1
kind: Service
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    {{- include "reseat.selector" . | nindent 4 }}
  ports:
    - {name: pin, port: 443, targetPort: pin, appProtocol: https}
{{- if (.Values.pinCertificate).certManager }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  secretName: {{ $secret }}
  dnsNames: [{{ $host }}]
  duration: 8760h
  issuerRef: {name: {{ $name }}}
{{- else }}
{{- /* An upgrade keeps the certificate. helm template can't look it up, and renders a new one together with its caBundle. */}}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $secret).data | default dict }}
{{- if not (and (get $data "ca.crt") (get $data "tls.crt") (get $data "tls.key")) }}
  {{- $ca := genCA "reseat" 3650 }}
  {{- $leaf := genSignedCert "reseat" nil (list $host) 3650 $ca }}
  {{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
{{- end }}
{{- $authority = get $data "ca.crt" }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- merge (dict "name" $secret) $metadata | toYaml | nindent 2 }}
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- omit $metadata "namespace" | toYaml | nindent 2 }}
  {{- if not $authority }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  - name: pin.reseat.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}, path: /pin, port: 443}
      {{- with $authority }}
      caBundle: {{ . }}
      {{- end }}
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
{{- end }}
