# frozen_string_literal: true

require "json"
require "minitest"
require "net/http"

# Gives each minitest test a new mock-computer project. Include it in your test class.
#
# It uses the server at MOCK_COMPUTER_URL, which `mock-computer run` sets. Without that variable,
# it starts one `mock-computer serve` for all tests.
module MockComputer
  def self.url
    @url ||= ENV.fetch("MOCK_COMPUTER_URL") do
      # The server stops when this process ends, because its stdin closes then.
      @server = IO.popen(%w[mock-computer serve --port=0 --quiet --until-stdin-closes], "r+")
      @server.gets.to_s[%r{http://\S+}] or raise "`mock-computer serve` didn't start."
    end
  end

  # Calls the admin API, and returns the parsed response.
  def self.admin(method, path, body = nil)
    server = URI(url)
    key = ENV["MOCK_COMPUTER_API_KEY"]
    headers = { "Content-Type" => "application/json", "Authorization" => key && "Bearer #{key}" }
    response = Net::HTTP.start(server.hostname, server.port) do |http|
      http.send_request(method, "/__mock#{path}", body, headers.compact)
    end
    raise "#{method} #{path} failed: #{response.body}" unless response.is_a?(Net::HTTPSuccess)

    JSON.parse(response.body) if response.body
  end

  class Project
    attr_reader :token, :api_key

    def initialize(**options)
      info = MockComputer.admin("POST", "/projects", options.to_json)
      @path = "/projects/#{info["id"]}"
      @token = info["computer"]["token"]
      @api_key = info["api_key"]
    end

    def url = MockComputer.url
    def add_scenario(name, yaml) = admin("PUT", "/scenarios/#{name}", yaml)
    def incident(kind, **options) = admin("POST", "/incidents", { kind: kind, **options }.to_json)
    def turns = admin("GET", "/turns")["turns"]
    def audit = admin("GET", "/audit")["findings"]
    def timeline = admin("GET", "/timeline")["text"]
    def delete = admin("DELETE", "")

    def fault(operation, effect, **options)
      admin("POST", "/faults", { operation: operation, effect: effect, **options }.to_json)
    end

    def admin(method, path, body = nil) = MockComputer.admin(method, @path + path, body)
  end

  def project
    @project ||= Project.new(name: "#{self.class}##{name}")
  end

  # An audit error fails the test. A test that fails prints its requests and events.
  def after_teardown
    return unless @project

    errors = @project.audit.select { |finding| finding["severity"] == "error" }
    warn "\n#{self.class}##{name}:\n#{@project.timeline}" if errors.any? || !(passed? || skipped?)
    flunk errors.map { |finding| finding["text"] }.join("\n") if errors.any?
  ensure
    @project&.delete
    super
  end
end
